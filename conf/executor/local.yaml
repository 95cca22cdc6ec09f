name: local
workers: null  # processes; null takes as many as the cores, the GPUs and the memory allow
threads: null  # of each; null divides the cores
