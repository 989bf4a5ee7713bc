# @package _global_
# The IfCMD paper's Figures 7 to 14 and Table 4 at its own settings: Pfa 1e-6 and 1e8 trials a scene.
# Training follows its Table 3, except that the learning rate starts higher and falls to the paper's.
defaults:
  - /lineup: standard
  - override /model: ifcmd
  - override /callbacks: none

export: last
model:
  learning_rate: 3e-3
  final_learning_rate: 1e-4
trainer:
  max_steps: 8000
  val_check_interval: 500
  precision: bf16-mixed

detectors:
  default: {name: default}
  ifcmd: {name: trained, shipped: ifcmd, threshold: gaussian}
  ca_cfar: ${lineup.ca_cfar}
  mti_mtd: ${lineup.mti_mtd}
  glrt: {name: glrt}
  anmf: {name: anmf}
  clutter_map: {name: clutter_map}

callbacks:
  figures:
    _target_: metaradar.evaluation.detection.paper.IfcmdPaper
    detectors: ${detectors}
    shared:
      frame_correlation: ${data.frame_correlation}
    figures: [8, 9, 10, 11, 12, 13]
    pfa: 1e-6
    pfa_trials: 1e8
    pd_trials: 1e4
    curve_points: 13
    curve_span_db: 20
    scan_points: 32
  similarity:
    _target_: metaradar.evaluation.detection.similarity.SimilarityDensities
    detector: ${detectors.ifcmd}
    frame_correlation: ${data.frame_correlation}
    pd_trials: 1e4
  timing:
    _target_: metaradar.evaluation.detection.timing.TimePerCell
    detectors: ${detectors}
    cells: 240
    frames: 200
