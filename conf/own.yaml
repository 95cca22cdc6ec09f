# What a file of your own in conf/model/ may leave out. See docs/extending.md.
estimator:
  name: null  # in tables; null is the key in capitals
  parameters: {}
  grid: {}
  characteristics: null  # all
  interactions: true
  dummies: true
  standardise: true  # a regressor's features, by the training rows
  rows: null  # train on a seeded sample of at most so many
  importance_rows: 20000  # and a tenth as many for single products and derivatives
  upload: false  # send the fit to a remote MLflow server, though it may hold training rows
forecasts:
  name: null
  timing: null  # lagged or current, as data.timing
  column: forecast
  target: excess  # what they forecast, as design.target
  units: decimal  # or percent
  fill: null  # mean gives a row without a forecast the training mean
