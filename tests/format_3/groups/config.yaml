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
  _target_: metaradar.data.hrrp.HrrpDataModule
  library: null
  unknown_labels: []
  train_depression_deg: 17
  test_depression_deg: 15
  profile_scale: auto
  radar:
    range_step_m: 0.15
    range_m: 600
    beamwidth_deg: 3.82
    slope: 1.6
  vehicles:
    truck:
    - 8.0
    - 2.5
    car:
    - 4.5
    - 1.8
  unknown_vehicles:
    bus:
    - 12.0
    - 2.5
    motorcycle:
    - 2.0
    - 0.8
  simulated_views: 200
  scenes: 16
  val_batches: 8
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
  _target_: metaradar.training.groups.GroupModule
  range_step_m: 0.15
  locator_width: 8
  encoder_width: 8
  features: 8
  temperature: 0.2
  learning_rate: 0.008
  weight_decay: 0.05
  rejected: 0.01
  fitting_scenes: 24
  from_scratch: false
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
