# @package _global_
# The IPIX sea clutter files and the sphere of run 30: ipix_dir=FOLDER. The second half of each file is scored.
defaults:
  - /lineup: standard
  - override /callbacks: none

ipix_dir: ???
callbacks:
  sea:
    _target_: metaradar.evaluation.detection.measured.MeasuredScores
    name: sea
    detectors: ${lineup.one_cell_rivals}
    recordings:
      - {_target_: metaradar.data.measured.MeasuredData, input: "${ipix_dir}/hi.dat"}
      - {_target_: metaradar.data.measured.MeasuredData, input: "${ipix_dir}/1993-17-clutter.npy"}
      - {_target_: metaradar.data.measured.MeasuredData, input: "${ipix_dir}/1993-30-clutter.npy"}
      - {_target_: metaradar.data.measured.MeasuredData, input: "${ipix_dir}/19980223_191919_antstep.mat", variable: hh}
  sphere:
    _target_: metaradar.evaluation.detection.measured.MeasuredScores
    name: sphere
    detectors: ${lineup.one_cell_rivals}
    recordings:
      - _target_: metaradar.data.measured.MeasuredData
        input: ${ipix_dir}/1993-30-target.npy
        support: ${ipix_dir}/1993-30-clutter.npy
        truth: all
