defaults: [h100, _self_]

devices: auto
cuda_graphs: false
