# @package _global_
# One Slurm job for each job of the sweep. Needs the submitit extra.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    timeout_min: 240
    cpus_per_task: 8
    gpus_per_node: ${trainer.devices}
    mem_gb: 32
