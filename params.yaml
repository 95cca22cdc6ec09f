# What `dvc repro` runs. See docs/dvc.md.
experiment: demo
overrides: []  # as on the command line, such as [data=osap, "model.rf.trees=50"]
models: [mean, ols, ols3, pls, pcr, enet, glm, rf, gbrt, nn1, nn2, nn3, nn4, nn5]
inputs:  # your own files, to leave the simulated market; this one stands for none
  characteristics: conf/data/simulated.yaml
  returns: conf/data/simulated.yaml
  macro: conf/data/simulated.yaml
