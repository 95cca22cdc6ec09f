# Your SLURM cluster, as executor=cluster.
defaults: [dask, _self_]

address: slurm
workers: 8
threads: 2
slurm:
  interface: null  # such as ib0
  queue: null
  walltime: "12:00:00"
  memory_gb: 8
