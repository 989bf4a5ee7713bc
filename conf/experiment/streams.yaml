# @package _global_
# Whole recordings: targets that stay, a step in the clutter, and the simulated drone trial.
defaults:
  - /lineup: standard
  - override /callbacks: none

callbacks:
  staying:
    _target_: metaradar.evaluation.detection.staying.StayingTargets
    detectors: ${lineup.alone}
  drone:
    _target_: metaradar.evaluation.detection.drone.DroneTrial
    detectors:
      default: {name: trained}
      ca_cfar: ${lineup.ca_cfar}
      mti_mtd: ${lineup.mti_mtd}
      glrt: {name: glrt}
