defaults: [huber, _self_]

characteristics: [mvel1, bm, mom12m, acc, roaq, agr, egr]
