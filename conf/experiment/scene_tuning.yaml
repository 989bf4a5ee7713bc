# @package _global_
# Fine-tunes the censor and the marginal tail of model.start_from.
defaults:
  - scene_weights
  - _self_

model:
  afresh: false
  learning_rate: 2.5e-3
  steps_per_scene: 3
  calibration_trials: 300_000
trainer:
  max_steps: 9000
