# @package _global_
# IfCMD as published, with its own threshold and the paper's Gaussian one side by side.
defaults:
  - /lineup: standard
  - override /model: ifcmd
  - override /callbacks: none

callbacks:
  rates:
    _target_: metaradar.evaluation.detection.false_alarms.FalseAlarmRates
    detectors:
      ifcmd: {name: trained, shipped: ifcmd}
      ifcmd_gaussian: {name: trained, shipped: ifcmd, threshold: gaussian}
    cases: {I: {}, II: {}, III: {}, IV: {}}
    least_trials: 1e5
    alarms: 150
    sets: 150
  curves:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    detectors:
      ifcmd: {name: trained, shipped: ifcmd}
      ca_cfar: ${lineup.ca_cfar}
    cases: ${lineup.nine_points}
    pfa: 1e-4
    pfa_trials: 5e5
    pd_trials: 2500
    sets: 50
    curve_points: 9
    curve_span_db: 28
