# @package _global_
experiment: paper
