# @package _global_
experiment: quick
model:
  rf: {trees: 50, features: [3, 10, 50]}
  bagging: {trees: 20}
  gbrt: {trees: 200}
  nn1: &network {seeds: 3, learning_rate: [0.01], l1: [1.0e-4, 1.0e-3]}
  nn2: *network
  nn3: *network
  nn4: *network
  nn5: *network
  sieve: {seeds: 3, width: [2, 8, 32], l1: [1.0e-4]}
