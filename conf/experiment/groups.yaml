# @package _global_
# Fits the default group recogniser, the paper's method and its rivals, and scores them all.
defaults:
  - override /data: hrrp
  - override /model: groups
  - override /callbacks: groups

export: last
trainer:
  max_steps: 3000
  val_check_interval: 500
  log_every_n_steps: 50
