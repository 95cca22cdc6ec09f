defaults:
  - _self_
  - data: gkx
  - executor: local
  - model@model.mean: mean
  - model@model.ols: ols
  - model@model.ols3: ols3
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
  - experiment: paper

models: [mean, ols, ols3, pls, pcr, enet, glm, rf, gbrt, nn1, nn2, nn3, nn4, nn5]
model:
  nn1: {widths: [32]}
  nn2: {widths: [32, 16]}
  nn3: {widths: [32, 16, 8]}
  nn4: {widths: [32, 16, 8, 4]}
  nn5: {widths: [32, 16, 8, 4, 2]}

split:
  start: null  # the source sets it; null is the first month with returns
  first_test_year: 1987
  last_test_year: null  # the last year with returns
  validation_years: 12

importance:
  rows: 250000  # training rows sampled for non-linear models; null takes all

report:
  models: null  # every finished model in `out`

ui:
  port: 5000

horizon: 1
seed: 0
device: auto
out: results/${data.source}-${experiment}
