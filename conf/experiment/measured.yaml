# @package _global_
# Fine-tunes the shipped detector on data.input, or with evaluate only scores it there.
defaults:
  - /lineup: standard
  - override /data: measured
  - override /callbacks: none

model:
  start_from: default
  learning_rate: 2e-4
trainer:
  max_steps: 300
  val_check_interval: 50
  num_sanity_val_steps: -1  # validates the starting weights
callbacks:
  measured:
    _target_: metaradar.evaluation.detection.measured.MeasuredScores
    detectors:
      trained: {name: trained}
      glrt: {name: glrt}
      anmf: {name: anmf}
      doppler_map: ${lineup.doppler_map}
