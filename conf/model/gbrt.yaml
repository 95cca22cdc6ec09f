defaults: [huber, _self_]

trees: 1000  # at most: the number is tuned from 1
depth: [1, 2]
leaves: null  # a grid that replaces depth's
learning_rate: [0.01, 0.1]
start: zero  # or mean, median
huber_form: fixed  # or friedman
engine: auto  # xgboost where it can use a GPU, else factored
