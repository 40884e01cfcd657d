# @package _global_
# Jobs side by side on this machine: each takes a free GPU, or its share of the CPU's threads.
defaults:
  - override /hydra/launcher: joblib

launcher:
  engine: local
  jobs_per_gpu: 1
  cpu_jobs: null  # without GPUs. null is one per core

trainer:
  enable_progress_bar: false

hydra:
  launcher:
    n_jobs: ${local_jobs:${launcher},${trainer.accelerator}}
    batch_size: 1
    pre_dispatch: n_jobs
