studies: null  # their folders, or the folder of a sweep
models: null  # all
out: results/comparison
