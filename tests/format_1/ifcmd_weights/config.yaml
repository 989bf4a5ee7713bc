resume: false
monitor: val/score
patience: null
export: last
objective: val/score
seed: 0
direction: maximize
data:
  seed: 0
  _target_: metaradar.data.paper.PaperData
  clutter:
  - I
  - II
  - III
  cells: 100
  episodes: 2
  shots: 4
  frame_correlation: 0.0
  fold: null
  val_batches: 4
trainer:
  max_steps: 4
  val_check_interval: 2
  limit_val_batches: 1
  log_every_n_steps: 1
  gradient_clip_val: null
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
    normalisation: cell
    samples: 64
    scnr_db:
    - -20
    - 20
    temperature: 0.1
    negatives_only: false
    inner_rate: 0.01
    inner_steps: 1
  learning_rate: 0.002
  first_order: false
  fit_batches: 4
callbacks: {}
limits:
  pfa_trials: 6000
  most_trials: 1000
  pd_trials: 100
  sets: 4
  curve_points: 3
  scan_points: 2
  cells: 80
  frames: 100
  targets: 2
  scenes: 8
