# @package _global_
# Random whole scenes: of the moving targets that CA-CFAR holds, those that the default holds too.
# Each seed has its own scenes, so a long run can be split: -m seed=0,1,2,3 callbacks.scenes.scenes=250
defaults:
  - override /callbacks: none

callbacks:
  scenes:
    _target_: metaradar.evaluation.detection.whole_scenes.WholeScenes
    detectors:
      default: {name: trained}
      ca_cfar: {name: ca_cfar, oversampling: 4}
      mti_mtd: {name: mti_mtd, oversampling: 4}  # Still echoes do not raise its threshold, so it holds more.
    scenes: 1000
    frames: 40
    most_cells: 512
    most_pulses: 256
    pfa: 1e-3
    only_held: false  # true skips the scenes in which no rival holds a target
    sea: false  # true puts every scene on a sea whose cells burst each on its own
    swell: false  # true puts every scene on travelling waves, or in sheared rain
