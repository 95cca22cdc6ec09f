# @package _global_
# What every source that reads files takes.
data:
  characteristics: null
  returns: null  # null takes the returns in data.characteristics
  macro: null
  extra_characteristics: []  # columns to read beside the source's usual ones
  timing: null  # a row dated t was known at the end of t (current) or of t − 1 (lagged)
  return_timing: null  # a return dated t is earned in t (current, also for null) or t + 1 (next)
  units: decimal  # of the returns; or percent
  excess: null  # true if the risk-free rate is already subtracted
  returns_from_mom1m: false
  add_size: false  # makes the market cap a characteristic, if none is size
  columns:  # null takes the source's usual names
    id: null
    date: null
    return: null
    delisting: null
    market_cap: null
    industry: null
    price: null
    shares: null
    exchange: null
    share_code: null
    country: null
