# @package _global_
# Rebuilds the shipped default detector. It is sized for one GPU: add trainer=gpu.
defaults:
  - override /callbacks: none

export: last
data:
  cells: 3584
  scored_frames: 1
  spiky_share: 0.3
  sea_share: 0.2
  pulses: [32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 8, 8, 8, 12, 16, 16, 16, 20, 48, 64, 64, 128, 256]
  history: [5, 5, 8, 15, 25, 25, 25, 25, 25, 40, 40, 40, 100]
  strip_cells: [1, 1, 1, 2, 4, 8, 12, 16, 16]
model:
  soap: false
  dopplers: 12
  ceiling: 500
  supcon_weight: 0.01
  meta_weight: 0.1
  calibration_trials: 20_000_000
trainer:
  max_steps: 8000
  val_check_interval: 500
  log_every_n_steps: 50
