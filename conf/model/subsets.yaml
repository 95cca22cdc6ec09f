defaults: [sized, _self_]

max_size: 50  # null goes on to every feature
