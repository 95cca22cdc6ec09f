# @package _global_
defaults: [/files, _self_]

data:
  source: osap
  timing: current
split:
  start: 1957-03
