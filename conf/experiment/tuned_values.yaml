# @package _global_
# What each tuned value of the default detector is for: a small scene with it and without it.
defaults:
  - override /callbacks: none

callbacks:
  tuned_values:
    _target_: metaradar.evaluation.detection.tuned_values.TunedValues
