resume: false
monitor: val/score
monitor_direction: null
patience: null
export: last
compile: false
objective: val/score
seed: 0
trust_code: false
direction: maximize
data:
  seed: 0
  _target_: metaradar.data.random_sea.RandomSeaData
  seas: 2
  stretches: 4
  frames: 32
  pulses: 16
  history:
  - 25
  - 100
  - 100
  - 200
  snr_db:
  - -9
  - 6
  val_batches: 1
trainer:
  max_steps: 4
  val_check_interval: 2
  limit_val_batches: 1
  log_every_n_steps: 1
  gradient_clip_val: auto
  accumulate_grad_batches: 1
  accelerator: cpu
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
logger: {}
model:
  _target_: metaradar.training.dwell.DwellModule
  network:
    _target_: metaradar.networks.dwell.DwellNetwork
    width: 12
    siamese: true
    inner_rate: 1.0
    inner_steps: 0
  start_from: default
  learning_rate: 0.01
  supcon_weight: 0.0
  calibration_trials: 100
  trust_code: false
encoder: {}
loss: {}
optimizer: {}
schedule: {}
callbacks: {}
limits:
  pfa_trials: 6000
  most_trials: 1000
  pd_trials: 100
  sets: 4
  curve_points: 3
  roc_points: 2
  scan_points: 2
  cells: 80
  frames: 100
  most_frames: 200
  targets: 2
  scenes: 8
  most_cells: 24
  most_pulses: 32
  meta_steps: 1
