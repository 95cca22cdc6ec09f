loss: squared
trees: 100
depth: [1, 2, 3, 4, 5, 6]  # null for no limit
min_leaf: [1]
engine: auto  # xgboost where it can use a GPU, else factored
