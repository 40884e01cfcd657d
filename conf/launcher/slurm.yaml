# @package _global_
# One Slurm job per run, requeued when it is pre-empted or runs out of time.
defaults:
  - override /hydra/launcher: submitit_slurm

launcher:
  engine: slurm

trainer:
  enable_progress_bar: false

hydra:
  launcher:
    name: typhoon
    gpus_per_node: 1
    cpus_per_task: 4
    mem_gb: 16
    timeout_min: 120
    max_num_timeout: 10
    additional_parameters:
      requeue: true
