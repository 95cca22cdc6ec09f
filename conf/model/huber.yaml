loss: huber
huber_quantile: 0.999
huber_threshold: null  # a decimal return, in place of the quantile
