loss: squared
criterion: validation  # or cv, aic, aicc, bic, adjusted_r2
folds: 5  # blocks of training months, for cv
characteristics: null  # all
interactions: true
dummies: true
