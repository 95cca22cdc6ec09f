defaults: [huber, _self_]

# The paper lists 14.
characteristics:
  [mvel1, bm, mom12m, acc, roaq, agr, egr, dy, mom36m, beta, retvol, turn, lev, sp]
