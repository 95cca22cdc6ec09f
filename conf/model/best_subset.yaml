defaults: [subsets, _self_]

screen: null  # search only among this many, as forward selection picks them
