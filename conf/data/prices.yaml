# @package _global_
defaults: [/files, _self_]

data:
  source: prices
  timing: current
  columns: {adjusted_price: null, volume: null, high: null, low: null}
