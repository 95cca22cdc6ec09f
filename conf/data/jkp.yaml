# @package _global_
defaults: [/files, _self_]

data:
  source: jkp
  timing: current
  return_timing: next
  excess: true
split:
  start: 1957-03
model:
  ols3: {characteristics: [market_equity, be_me, ret_12_1]}
