loss: huber
huber_quantile: 0.999
trees: 1000  # at most: the number is tuned from 1
depth: [1, 2]
learning_rate: [0.01, 0.1]
start: zero
engine: auto  # xgboost where it can use a GPU, else factored
