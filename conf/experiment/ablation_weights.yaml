# @package _global_
# One training of the ablation: a short one, on one core. docs/results-detection.md lists the switches.
defaults:
  - override /callbacks: none

export: last
model:
  supcon_weight: 0.01
  meta_weight: 0.1
trainer:
  max_steps: 1800
  val_check_interval: 600
