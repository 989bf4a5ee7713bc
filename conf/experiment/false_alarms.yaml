# @package _global_
# Measured over asked Pfa in Gaussian clutter, at edges, and at other numbers of pulses.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  gaussian:
    _target_: metaradar.evaluation.detection.false_alarms.FalseAlarmRates
    detectors: ${lineup.alone}
    pfas: [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    least_trials: 3e5
    most_trials: 5e7
    cases:
      I: {}
      II: {}
      III: {}
      IV: {}
      noise: {}
      II beside III: {clutter: II, beyond: III}
      III beside II: {clutter: III, beyond: II}
  pulses:
    _target_: metaradar.evaluation.detection.false_alarms.FalseAlarmRates
    name: pulses_pfa
    title: False-alarm rate at other numbers of pulses
    detectors: ${lineup.alone}
    least_trials: 1e5
    sets: 100
    cases:
      I at 8: {clutter: I, pulses: 8, dopplers: [0.0]}
      II at 8: {clutter: II, pulses: 8, dopplers: [0.22, 0.25]}
      III at 8: {clutter: III, pulses: 8, dopplers: [0.0, 0.03]}
      IV at 8: {clutter: IV, pulses: 8, dopplers: [-0.22, -0.19]}
      I at 16: {clutter: I, pulses: 16, dopplers: [0.0]}
      II at 16: {clutter: II, pulses: 16, dopplers: [0.22, 0.25]}
      III at 16: {clutter: III, pulses: 16, dopplers: [0.0, 0.03]}
      IV at 16: {clutter: IV, pulses: 16, dopplers: [-0.22, -0.19]}
      I at 64: {clutter: I, pulses: 64, dopplers: [0.0]}
      II at 64: {clutter: II, pulses: 64, dopplers: [0.22, 0.25]}
      III at 64: {clutter: III, pulses: 64, dopplers: [0.0, 0.03]}
      IV at 64: {clutter: IV, pulses: 64, dopplers: [-0.22, -0.19]}
      I at 256: {clutter: I, pulses: 256, dopplers: [0.0]}
      II at 256: {clutter: II, pulses: 256, dopplers: [0.22, 0.25]}
      III at 256: {clutter: III, pulses: 256, dopplers: [0.0, 0.03]}
      IV at 256: {clutter: IV, pulses: 256, dopplers: [-0.22, -0.19]}
  pulses_gap:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: pulses
    title: Gap to the floor at other numbers of pulses
    detectors: ${lineup.alone}
    cases: ${callbacks.pulses.cases}
    pfa: 1e-4
    pfa_trials: 1e6
    sets: 100
