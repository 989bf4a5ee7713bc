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
  _target_: metaradar.data.random_scenes.RandomSceneData
  cells:
  - 12
  pulses:
  - 16
  frames:
  - 10
  clutter_cells: 24
  history:
  - 5
  age:
  - 0
  - 0
  - 0
  - 10
  - 30
  - 70
  val_batches: 1
  crowding:
  - 1
  - 1
  - 2
  - 2
  - 3
  - 4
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
  _target_: metaradar.training.arbiter.ArbiterModule
  start_from: tests/format_3/default
  afresh: true
  learning_rate: 0.004
  weight_decay: 0.4
  scenes: 2500
  replayed: 8
  input_noise: 0.15
  calibration_trials: 2000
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
