resume: false
monitor: val/score
patience: null
export: best
objective: val/score
seed: 0
direction: maximize
data:
  seed: 0
  _target_: metaradar.data.random_clutter.RandomClutterData
  cells: 8
  pulses:
  - 32
  history:
  - 5
  - 10
  - 25
  - 25
  - 40
  strip_cells:
  - 1
  - 1
  - 3
  - 8
  - 8
  scored_frames: 2
  spiky_share: 0.25
  sea_share: 0.25
  val_batches: 6
trainer:
  max_steps: 150
  val_check_interval: 75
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
  _target_: metaradar.training.default.DefaultModule
  network:
    _target_: metaradar.networks.default.DefaultNetwork
    whitener_width: 8
    encoder_width: 8
    reach: 4
    whitener: true
    encoder: true
    difference: true
    inner_rate: 0.1
    inner_steps: 1
  learning_rate: 0.003
  dopplers: 8
  ceiling: 30
  divergence_weight: 0.1
  supcon_weight: 0.01
  temperature: 0.2
  meta_weight: 0.1
  meta_tasks: 1
  first_order: false
  calibration_trials: 20000
  start_from: null
callbacks:
  detection:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    detectors:
      trained:
        name: trained
      ca_cfar:
      - name: ca_cfar
      - name: ca_cfar
        window: boxcar
      - name: ca_cfar
        window: hamming
      glrt:
        name: glrt
      ar_filter:
        name: ar_filter
    cases:
      II: null
      III:
        dopplers:
        - 0.0
      IV: null
    shared:
      frame_correlation: 0.0
      history: 25
    pfa: 0.01
    pfa_trials: 100000.0
    pd_trials: 1000
    sets: 100
    curve_points: 7
    curve_span_db: 8
    scan_points: 32
    scan_scnr_db: 3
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
