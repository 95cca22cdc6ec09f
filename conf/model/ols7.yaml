loss: huber
huber_quantile: 0.999
characteristics: [mvel1, bm, mom12m, acc, roaq, agr, egr]
