# @package _global_
# Trains the shipped recogniser from random weights, in about 25 minutes on one core that has bfloat16.
defaults:
  - override /data: hrrp
  - override /model: groups
  - override /callbacks: none

export: last
model:
  from_scratch: true
data:
  scenes: 128
trainer:
  max_steps: 12000
  val_check_interval: 1000
  log_every_n_steps: 50
  precision: bf16-mixed
