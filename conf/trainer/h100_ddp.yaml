defaults: [h100, _self_]

devices: auto
