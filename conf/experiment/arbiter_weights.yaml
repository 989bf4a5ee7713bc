# @package _global_
# Rebuilds the shipped arbiter, behind the other networks of model.start_from.
defaults:
  - override /data: random_scenes
  - override /model: arbiter
  - override /callbacks: none

export: last
data:
  cells: [1, 6, 12, 12, 16, 16, 20, 24, 32, 32, 40, 48, 48, 64, 80, 112]
  pulses: [8, 16, 16, 16, 16, 16, 20, 24, 24, 32, 32, 32, 32, 32, 48, 64, 96]
  frames: [15, 25, 25, 30, 40]
  crowding: [1, 1, 2, 2, 3, 4]
  val_batches: 50
model:
  afresh: true
  scenes: 7000
  calibration_trials: 10_000_000
trainer:
  max_steps: 16000
  val_check_interval: 4000
  log_every_n_steps: 50
