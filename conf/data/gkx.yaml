# @package _global_
defaults: [/files, _self_]

data:
  source: gkx
  timing: lagged
split:
  start: 1957-03
