# A scikit-learn regressor as a model. The file's name is its key.
name: Own ridge
estimator: sklearn.linear_model.Ridge
grid:
  alpha: [1e3, 1e5, 1e7]
rows: 100000  # a dense matrix of all rows may not fit in memory
