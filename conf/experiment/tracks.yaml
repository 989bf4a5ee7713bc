# @package _global_
# Tracks of crossing and weak targets, and the tracking error beside CA-CFAR with Stone Soup (pip install stonesoup).
defaults:
  - override /callbacks: none

callbacks:
  crossing:
    _target_: metaradar.evaluation.tracking.crossing.CrossingTargets
    scenes: 100
  error:
    _target_: metaradar.evaluation.tracking.errors.TrackingError
    scenes: 100
    tuning_scenes: 0  # 10 gave the settings below
    rival:
      pfa: 1e-3
      window: chebwin:70
      hits: 12
      position_sd: 0.4
      doppler_sd: 0.01
      acceleration: 0.003
      coast: 8
      tentative_coast: 3
