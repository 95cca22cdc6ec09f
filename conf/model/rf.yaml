defaults: [bagging, _self_]

trees: 300
features: [3, 5, 10, 20, 30, 50]
