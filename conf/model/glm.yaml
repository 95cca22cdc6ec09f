defaults: [huber, _self_]

penalty: ${gkx.log_spaced:1e-4,1e-1,16}
patience: 3  # non-empty fits without a validation gain; null runs the whole path
