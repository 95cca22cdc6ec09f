loss: squared
depth: 6  # before pruning; null for no limit
min_leaf: 1
criterion: validation  # or cv
folds: 5
engine: auto
