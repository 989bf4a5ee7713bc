# @package _global_
# The gain from several antennas, the error of the angle, and the Pfa in clutter that the antennas share.
defaults:
  - override /callbacks: none

callbacks:
  antennas:
    _target_: metaradar.evaluation.detection.antennas.AntennaBenchmark
    detectors:
      ca_cfar: {name: ca_cfar}
    arrays:
      line of 8: 8
      2 by 4 in turn: {positions: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5], delays: [0, 0, 0, 0, 0.5, 0.5, 0.5, 0.5]}
      sparse 4: [0, 0.5, 2, 3]
      L of 3: [[0.5, 0], [0, 0.5], [0, 0]]
      sum and difference: {beamwidth_deg: 4}
    backgrounds: &backgrounds
      noise: {clutter: noise}
      independent: {clutter: IV}
      10 degrees wide: {clutter: IV, angle_deg: 2, spread_deg: 10}
      one direction: {clutter: IV, angle_deg: 2, spread_deg: 0}
    targets: 2000
    most_trials: 2e5
  # The default costs a hundred times as much, so it gets one array and fewer trials.
  default:
    _target_: metaradar.evaluation.detection.antennas.AntennaBenchmark
    name: antennas_default
    detectors:
      default: {name: trained}
    arrays:
      line of 8: 8
    backgrounds: *backgrounds
    snrs_db: [15, 30]
    targets: 1500
    most_trials: 4e4
    frames: 200
