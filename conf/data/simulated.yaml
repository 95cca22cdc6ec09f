# @package _global_
data:
  source: simulated
  truth: nonlinear
  stocks: 150  # in the first month
  growth: 0.005  # of the number of stocks, a year
  exit_rate: 0.01  # a month
  missing_rate: 0.05
  n_characteristics: 10
  industries: 10
  first_year: 1926
  last_year: 1991
  seed: 0
