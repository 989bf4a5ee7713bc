# @package _global_
# Rebuilds the shipped IfCMD, in about ten minutes on one core that has bfloat16.
defaults:
  - override /model: ifcmd
  - override /data: random_episodes
  - override /callbacks: none

export: last
model:
  learning_rate: 4e-3
  final_learning_rate: 5e-5
  fit_batches: 150
  network:
    width: 96
    samples: 384
    centred: true
trainer:
  max_steps: 9000
  val_check_interval: 1000
  log_every_n_steps: 50
  precision: bf16-mixed
