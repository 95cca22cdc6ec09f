name: local
workers: null  # processes that share the cores; null is one for a study, one per core for montecarlo
