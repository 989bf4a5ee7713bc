# @package _global_
# Refines the whitener and the encoder of model.start_from, with more spiky and more repeating clutter.
defaults:
  - default_weights
  - _self_

data:
  cells: 192
  scored_frames: 2
  spiky_share: 0.35
  sea_share: 0.15
  correlated_share: 0.5
model:
  start_from: default
  learning_rate: 2.5e-4
  ceiling: 200
  supcon_weight: 0
  meta_weight: 0
  calibration_trials: 300_000
trainer:
  max_steps: 3600
  val_check_interval: 300
