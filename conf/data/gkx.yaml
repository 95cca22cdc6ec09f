# @package _global_
data:
  source: gkx
  characteristics: null
  returns: null
  macro: null
  factors: null  # Ken French's files; null keeps those of the last report, [] drops them
  placebos: 0  # simulated characteristics to add
  macro_lag: 0  # months of publication delay, on top of the usual one
  extra_characteristics: []  # columns to read beside the paper's 94
split:
  start: 1957-03
