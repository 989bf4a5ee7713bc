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
  _target_: metaradar.data.random_episodes.RandomEpisodeData
  episodes: 4
  shots: 25
  spiky_share: 0.15
  sea_share: 0.15
  val_batches: 4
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
  _target_: metaradar.training.ifcmd.IfcmdModule
  network:
    _target_: metaradar.networks.ifcmd.IfcmdNetwork
    bins: 32
    width: 8
    normalisation: whitened
    samples: 64
    scnr_db:
    - -7
    - 20
    temperature: 0.1
    negatives_only: false
    inner_rate: 0.01
    inner_steps: 1
    centred: false
    anchor_weight: 0.9
  learning_rate: 0.01
  first_order: false
  fit_batches: 4
  start_from: null
  trust_code: false
  final_learning_rate: 0.0001
encoder:
  _target_: metaradar.networks.ifcmd_encoders.DopplerEncoder
  hidden: 16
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
