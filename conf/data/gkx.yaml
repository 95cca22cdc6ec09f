# @package _global_
data:
  source: gkx
  characteristics: null
  returns: null
  macro: null
  macro_lag: 0  # months of publication delay, on top of the usual one
  extra_characteristics: []  # columns to read beside the paper's 94
split:
  start: 1957-03
