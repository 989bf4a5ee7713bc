# @package _global_
# The paper's nine points at a measured Pfa of 1e-6: independent frames, correlated frames, a short history.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  independent:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: independent
    title: Independent frames
    detectors: ${lineup.all_rivals}
    cases: ${lineup.nine_points}
    curve_points: 17
    scan_points: 64
  correlated:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: correlated
    title: Frame correlation 0.9
    detectors: ${lineup.paper_rivals}
    cases: ${lineup.nine_points}
    shared: {frame_correlation: 0.9}
    pfa_trials: 5e7
  five_frames:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: five_frames
    title: Five frames of history
    detectors: ${lineup.alone}
    cases: ${lineup.nine_points}
    shared: {history: 5}
    pfa_trials: 3e7
