loss: huber
huber_quantile: 0.999
