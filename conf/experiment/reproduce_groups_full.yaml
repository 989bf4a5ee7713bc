# @package _global_
# The group paper's figures at the full setting, with every other group benchmark.
defaults:
  - groups

callbacks:
  rates:
    scenes: 1000
  conditions:
    scenes: 2000
  rejection:
    scenes: 2000
  paper:
    _target_: metaradar.evaluation.groups.paper.PaperScene
    scenes: 500
    methods: [default, weighted_ms, mean_shift, density_peaks, dbscan, kmeans]
