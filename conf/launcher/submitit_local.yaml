# @package _global_
# The Slurm launcher's engine on this machine, for a rehearsal. It starts all jobs at once.
defaults:
  - override /hydra/launcher: submitit_local

launcher:
  engine: submitit_local

trainer:
  enable_progress_bar: false
