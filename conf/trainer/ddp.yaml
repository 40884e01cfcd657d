defaults: [default, _self_]

devices: auto
