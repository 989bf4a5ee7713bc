# @package _global_
# Rebuilds the shipped censor and marginal tail, behind the whitener and encoder of model.start_from.
defaults:
  - override /data: random_scenes
  - override /model: scene
  - override /callbacks: none

export: last
model:
  afresh: true
  learning_rate: 5e-3
  calibration_trials: 10_000_000
trainer:
  max_steps: 12000
  val_check_interval: 1000
  log_every_n_steps: 50
