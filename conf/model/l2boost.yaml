defaults: [sized, _self_]

steps: 1000  # at most: the number is tuned from 0
learning_rate: 0.1
