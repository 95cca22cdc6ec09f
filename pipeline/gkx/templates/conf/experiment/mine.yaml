# @package _global_
# Your own settings, as experiment=mine. Whatever is not here is as in `quick`.
defaults: [quick, _self_]

design:
  target: excess
model:
  rf: {trees: 100}
