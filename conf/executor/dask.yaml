defaults: [local, _self_]

name: dask
address: null  # of a scheduler; slurm submits `workers` jobs, and null starts a cluster here
slurm:  # what each job asks for
  interface: null  # the network that reaches this machine from the compute nodes, such as ib0
  queue: null
  account: null
  walltime: "12:00:00"
  memory_gb: 8
  gpu: false
  directives: []  # further #SBATCH options
  prologue: []  # shell lines to run first, such as module load
