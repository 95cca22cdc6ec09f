# What `dvc repro` runs.
experiment: demo  # or quick, paper, or a file of yours in conf/experiment/
overrides: []  # as on the command line, such as [data=osap, design.target=ranked]
models: [mean, ols3, pls, enet, gbrt, nn3, ridge_example]
inputs:  # your own files, to leave the simulated market; this one stands for none
  characteristics: conf/data/simulated.yaml
  returns: conf/data/simulated.yaml
  macro: conf/data/simulated.yaml
