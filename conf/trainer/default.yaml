# Arguments of lightning.Trainer, apart from tf32 and cuda_graphs.
accelerator: auto  # a CUDA GPU if there is one, else the CPU
devices: 1  # more than one is DDP. auto is every GPU, or two CPU ranks
num_nodes: 1  # more than one needs torchrun, srun or launcher=slurm
precision: 32-true  # or bf16-mixed, or 16-mixed on a GPU
tf32: false
cuda_graphs: false  # on one GPU, replay the encoder's kernels. Small batches gain the most
deterministic: false  # a GPU needs true for exact repeats
accumulate_grad_batches: 1  # splits each step's batch, to save memory
log_every_n_steps: 20
enable_progress_bar: true
