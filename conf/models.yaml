# Every model's settings, under its key.
defaults:
  - model@model.mean: mean
  - model@model.ols: ols
  - model@model.ols3: ols3
  - model@model.ols7: ols7
  - model@model.ols15: ols15
  - model@model.pls: pls
  - model@model.pcr: pcr
  - model@model.enet: enet
  - model@model.glm: glm
  - model@model.rf: rf
  - model@model.gbrt: gbrt
  - model@model.nn1: network
  - model@model.nn2: network
  - model@model.nn3: network
  - model@model.nn4: network
  - model@model.nn5: network
  - model@model.lasso: lasso
  - model@model.lasso_huber: lasso
  - model@model.ridge: ridge
  - model@model.ridge_huber: ridge
  - model@model.best_subset: best_subset
  - model@model.forward: subsets
  - model@model.backward: subsets
  - model@model.stepwise: subsets
  - model@model.l2boost: l2boost
  - model@model.tree: tree
  - model@model.bagging: bagging
  - model@model.sieve: sieve
  - _self_

model:
  nn1: {widths: [32]}
  nn2: {widths: [32, 16]}
  nn3: {widths: [32, 16, 8]}
  nn4: {widths: [32, 16, 8, 4]}
  nn5: {widths: [32, 16, 8, 4, 2]}
  lasso: {loss: squared}
  ridge: {loss: squared}
