# `gkx montecarlo`. docs/montecarlo.md says where each model's settings come from.
defaults:
  - models
  - executor: local
  - _self_

repetitions: 100
# Fewer for the slower designs; null takes `repetitions`, and 0 leaves them out.
wide_repetitions: null  # 100 characteristics
horizon_repetitions: null  # Table A.2

models: [ols, pcr, pls, lasso, ridge, enet, glm, rf, gbrt, nn1, nn2, nn3, nn4, nn5]
losses: [squared, huber]  # for ols, lasso, ridge, enet, glm and gbrt

# Huber thresholds grow with the square root of the horizon, and `l1` with its square. The penalties
# are the authors' times 2/12,000, since they sum half the loss where we average it.
model:
  ols: {huber_threshold: &threshold 0.2}
  pcr: &components {components: "${gkx.integers:0,29}"}
  pls: *components
  lasso: &lasso
    huber_threshold: *threshold
    penalty: ${gkx.log_spaced:1.66666666667e-6,1.66666666667,61}
  lasso_huber: *lasso
  enet: *lasso
  ridge: &ridge
    huber_threshold: *threshold
    penalty: ${gkx.log_spaced:1.66666666667e-4,166.666666667,61}
  ridge_huber: *ridge
  glm:
    huber_threshold: *threshold
    penalty: ${gkx.log_spaced:5.27046276695e-4,0.166666666667,26}
    patience: 10
  rf: {trees: 100, depth: [1, 2, 3, 4, 5], features: [10, 30, 50]}
  gbrt:
    huber_threshold: *threshold
    trees: 50
    leaves: [3]
    learning_rate: ${gkx.log_spaced:0.1,1,6}
    start: mean
  nn1: &network
    seeds: 5
    patience: 30
    batch_size: 600
    batch_months: 10
    learning_rate: [0.01]
    l1: [1.0e-4]
  nn2: *network
  nn3: *network
  nn4: &deep
    <<: *network
    epochs: 70
    batch_months: 60
    learning_rate: [0.004]
    l1: [6.0e-5]
    output_scale: 0.03
  nn5: *deep

seed: 0
device: auto
out: results/montecarlo
