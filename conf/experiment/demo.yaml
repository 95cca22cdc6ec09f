# @package _global_
defaults:
  - override /data: simulated

experiment: demo
importance: {rows: 30000, product_rows: 10000}
model:
  rf: {trees: 20, features: [10, 30]}
  bagging: {trees: 10}
  gbrt: {trees: 60, learning_rate: [0.1]}
  nn1: &network {seeds: 2, epochs: 16, batch_size: 2000, learning_rate: [0.01], l1: [1.0e-5]}
  nn2: *network
  nn3: *network
  nn4: *network
  nn5: *network
  sieve: {<<: *network, width: [2, 8]}
