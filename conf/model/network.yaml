loss: squared
seeds: 10
epochs: 100
patience: 5
batch_size: 10000
batch_months: 100
learning_rate: [0.001, 0.01]
l1: [1.0e-5, 1.0e-4, 1.0e-3]
output_scale: 1  # a factor on the last layer's initial weights
