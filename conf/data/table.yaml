# @package _global_
defaults: [/files, _self_]

data:
  source: table
