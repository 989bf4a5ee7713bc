# @package _global_
defaults:
  - override /data: toy
  - override /model: toy
  - override /callbacks: toy

trainer:
  max_steps: 10
  val_check_interval: 4
  log_every_n_steps: 2
