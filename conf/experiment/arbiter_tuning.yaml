# @package _global_
# Fine-tunes the arbiter of model.start_from.
defaults:
  - arbiter_weights
  - _self_

model:
  afresh: false
  learning_rate: 1.5e-3
  scenes: 4000
  calibration_trials: 300_000
trainer:
  max_steps: 8000
  val_check_interval: 500
