# @package _global_
data:
  source: gkx
  characteristics: null
  returns: null
  macro: null
  macro_lag: 0  # months of publication delay, on top of the usual one
split:
  start: 1957-03
