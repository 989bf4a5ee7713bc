# @package _global_
# The gap to the floor over the whole Doppler band, beside an edge, and for a target split over two cells.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  band:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: band
    title: Whole band
    detectors: ${lineup.alone}
    pfa_trials: 3e7
    cases: ${lineup.gaussian}
    shared: {dopplers: 64}
  edge:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: edge
    title: Beside a II/III edge
    detectors: ${lineup.alone}
    pfa_trials: 3e7
    cases:
      II: {beyond: III, dopplers: "${lineup.nine_points.II.dopplers}"}
      III: {beyond: II, dopplers: "${lineup.nine_points.III.dopplers}"}
  split:
    _target_: metaradar.evaluation.detection.curves.DetectionCurves
    name: split
    title: Target split over two cells
    detectors: ${lineup.alone}
    pfa_trials: 3e7
    cases: ${lineup.nine_points}
    shared: {split: true}
