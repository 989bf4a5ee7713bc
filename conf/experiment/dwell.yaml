# @package _global_
# The gain of a dwell over the one-frame floor, PD against the dwell, and its false alarms.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  dwell:
    _target_: metaradar.evaluation.detection.dwell.DwellGain
    dwells: [2, 4, 8, 16, 32]
    cases:
      II: ${lineup.nine_points.II}
      III: ${lineup.nine_points.III}
      IV: ${lineup.nine_points.IV}
      III contiguous: {clutter: III, continuous: true, dopplers: "${lineup.nine_points.III.dopplers}"}
      III spiky: {clutter: III, texture: {shape: 0.5}}
      II lasting spikes: {clutter: II, texture: {shape: 1, frames: 5}}
