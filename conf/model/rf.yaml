loss: squared
trees: 300
depth: [1, 2, 3, 4, 5, 6]
features: [3, 5, 10, 20, 30, 50]
engine: auto  # xgboost where it can use a GPU, else factored
