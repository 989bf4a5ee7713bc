# @package _global_
# One training of the ablation: a short one, on one core. docs/results-detection.md lists the switches.
defaults:
  - override /callbacks: none

export: last
model:
  soap: false
trainer:
  max_steps: 4500
  val_check_interval: 500
