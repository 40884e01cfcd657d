defaults: [default, _self_]

accelerator: gpu
precision: bf16-mixed
tf32: true
cuda_graphs: true
