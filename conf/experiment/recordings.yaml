# @package _global_
# Measured scenes: data_dir=FOLDER, with infineon/walking, infineon/reflectors, uwb/node-101.npy and openradar/frame.bin.
defaults:
  - /lineup: standard
  - override /callbacks: none

data_dir: ???
callbacks:
  recordings:
    _target_: metaradar.evaluation.detection.recordings.RealScenes
    data_dir: ${data_dir}
    detectors: ${lineup.all_rivals}
    targets: 240  # added to the still room; 0 leaves out that part, which takes most of the time
