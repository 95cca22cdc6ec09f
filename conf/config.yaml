defaults:
  - _self_
  - executor: local
  - models
  - data: gkx
  - experiment: paper

models: [mean, ols, ols3, pls, pcr, enet, glm, rf, gbrt, nn1, nn2, nn3, nn4, nn5]

data:
  factors: null  # Ken French's files; null keeps those of the last report, [] drops them
  placebos: 0  # simulated characteristics to add
  macro_lag: 0  # months of publication delay, on top of the usual one
  macro_predictors: null  # null takes the paper's eight, or all columns of another table
  signals: null  # a file of further characteristics
  signals_timing: null  # current or lagged, as data.timing
  features: null  # the only characteristics to use; null takes the source's usual ones
  exclude: []
  dummies: true  # for industries
  universe:  # by the values at the end of the month before the return
    min_price: null
    min_size_percentile: null
    size_breakpoints: all  # or nyse
    exchanges: null
    share_codes: null
    countries: null
  skip_checks: []  # from leak, timing, macro_timing and units; results say if one of them failed

split:
  start: null  # the source sets it; null is the first month with returns
  first_test_year: 1987
  last_test_year: null  # the last year with returns
  validation_years: 12

design:  # the paper's
  target: excess  # or demeaned, ranked: by month
  training_years: null  # rolling windows of this length; null expands
  refit_years: 1
  refit_on_validation: false  # after tuning, fit again on training plus validation
  weights: equal  # of the loss; or month, value
  characteristics: null  # all
  interactions: true
  macro_scaling: none  # or standardised, by the training months

importance:
  rows: 250000  # training rows sampled for non-linear models; null takes all
  product_rows: 25000  # the same for single products, which are nine times as many, and derivatives

report:
  models: null  # every finished model in `out`
  annual: null  # the folder of a study with horizon=12; null keeps the last one named, '' drops it
  placebo: null  # the same for a study with data.placebos=5
  costs: [10, 25, 50]  # basis points of each amount bought or sold
  subperiods: null  # the first years of all but the first; null cuts the test years in three
  bootstrap: 2000  # draws
  model: nn3  # shown in Figures 7, 8 and A.1
  characteristics: null  # shown in Figures 6 to 8; null takes the paper's
  partial_dependence: null  # one or two characteristics or macro predictors

predict:
  start: null  # the first month to score
  to: null  # a .csv or .parquet file; null is predictions.csv in `out`

ui:
  port: 5000

horizon: 1
seed: 0
device: auto
out: null  # results/SOURCE-EXPERIMENT, and what sets the study apart
