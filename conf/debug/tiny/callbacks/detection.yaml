detection:
  cases:
    II: null
    III: {dopplers: [0.0]}
    IV: null
  pfa: 1e-2
  pfa_trials: 6000
  pd_trials: 100
  sets: 4
  curve_points: 3
  scan_points: 2
