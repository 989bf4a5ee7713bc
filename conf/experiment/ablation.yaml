# @package _global_
# Scores one variant of the ablation: model_dir=RUN.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  steady:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: steady
    title: steady
    detectors: ${lineup.alone}
    cases: ${lineup.nine_points}
    shared: {}
    pfa: 5e-4
    pfa_trials: 1e5
    pd_trials: 4000
    sets: 200
  five_frames:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: five_frames
    title: five_frames
    detectors: ${lineup.alone}
    cases: ${lineup.nine_points}
    shared: {history: 5}
    pfa: 5e-4
    pfa_trials: 1e5
    pd_trials: 4000
    sets: 200
  correlated:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: correlated
    title: correlated
    detectors: ${lineup.alone}
    cases: ${lineup.nine_points}
    shared: {frame_correlation: 0.9}
    pfa: 5e-4
    pfa_trials: 1e5
    pd_trials: 4000
    sets: 200
  split:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: split
    title: split
    detectors: ${lineup.alone}
    cases: ${lineup.nine_points}
    shared: {split: true}
    pfa: 5e-4
    pfa_trials: 1e5
    pd_trials: 4000
    sets: 200
  spiky:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: spiky
    title: spiky
    detectors: ${lineup.alone}
    cases: ${lineup.nine_points}
    shared: {texture: {shape: 0.5}}
    pfa: 5e-4
    pfa_trials: 1e5
    pd_trials: 4000
    sets: 200
