defaults: [huber, _self_]
