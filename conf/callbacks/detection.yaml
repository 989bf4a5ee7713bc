# A quick look: the paper's nine points at a Pfa that few trials can measure.
detection:
  _target_: metaradar.evaluation.detection.curves.DetectionCurves
  detectors:  # a list holds variants, of which the best at each point counts
    trained: {name: trained}
    ca_cfar: [{name: ca_cfar}, {name: ca_cfar, window: boxcar}, {name: ca_cfar, window: hamming}]
    glrt: {name: glrt}
    ar_filter: {name: ar_filter}
  cases:
    II: {dopplers: [0.22, 0.25]}
    III: {dopplers: [-0.06, -0.03, 0.0, 0.03]}
    IV: {dopplers: [-0.25, -0.22, -0.19]}
  shared: {frame_correlation: 0.0, history: 25}
  pfa: 5e-4
  pfa_trials: 1e5
  pd_trials: 1000
  sets: 100
  curve_points: 7
  curve_span_db: 8
  roc_points: 6
  scan_points: 32
  scan_scnr_db: 3
