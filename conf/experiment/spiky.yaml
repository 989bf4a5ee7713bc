# @package _global_
# K-distributed clutter, with its texture redrawn in each frame or correlated over five.
# A lasting texture gets five frames from each history, after which detect would review its models.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  redrawn:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: redrawn
    title: Shape 0.5, texture redrawn in each frame
    detectors: ${lineup.all_rivals}
    cases: ${lineup.nine_points}
    shared: {texture: {shape: 0.5}}
    pfa: 1e-4
    pfa_trials: 3e6
    sets: 3000
  correlated:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: correlated
    title: Shape 0.5, texture correlated over 5 frames
    detectors: ${lineup.all_rivals}
    cases: ${lineup.nine_points}
    shared: {texture: {shape: 0.5, frames: 5}, most_tests: 5}
    pfa: 1e-4
    pfa_trials: 6e5
  rates:
    _target_: metaradar.evaluation.detection.false_alarms.FalseAlarmRates
    detectors: ${lineup.alone}
    least_trials: 5e4
    alarms: 50
    sets: 2000
    cases:
      II shape 0.5: {clutter: II, texture: {shape: 0.5}}
      II shape 0.5 correlated: {clutter: II, texture: {shape: 0.5, frames: 5}, most_tests: 5}
      III shape 0.5: {clutter: III, texture: {shape: 0.5}}
      III shape 0.5 correlated: {clutter: III, texture: {shape: 0.5, frames: 5}, most_tests: 5}
      IV shape 0.5: {clutter: IV, texture: {shape: 0.5}}
      IV shape 0.5 correlated: {clutter: IV, texture: {shape: 0.5, frames: 5}, most_tests: 5}
      II shape 5: {clutter: II, texture: {shape: 5}}
      II shape 5 correlated: {clutter: II, texture: {shape: 5, frames: 5}, most_tests: 5}
      III shape 5: {clutter: III, texture: {shape: 5}}
      III shape 5 correlated: {clutter: III, texture: {shape: 5, frames: 5}, most_tests: 5}
      IV shape 5: {clutter: IV, texture: {shape: 5}}
      IV shape 5 correlated: {clutter: IV, texture: {shape: 5, frames: 5}, most_tests: 5}
