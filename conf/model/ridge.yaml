defaults: [huber, _self_]

penalty: ${gkx.log_spaced:1e-3,1e3,19}
