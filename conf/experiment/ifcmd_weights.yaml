# @package _global_
# Rebuilds the shipped IfCMD, in about six minutes on one core. The larger learning rate shortens the training.
defaults:
  - override /model: ifcmd
  - override /callbacks: none

export: last
data:
  episodes: 3
model:
  learning_rate: 2e-3
  network:
    width: 96
trainer:
  max_steps: 2400
  val_check_interval: 400
