defaults: [network, _self_]

width: [2, 4, 8, 16, 32]
activation: logistic  # or tanh, gaussian_cdf, cosine, relu
seeds: 5
learning_rate: [0.01]
l1: [1.0e-5, 1.0e-4]
