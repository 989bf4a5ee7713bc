# @package _global_
# The group paper's Figures 1, 2 and 5 to 7 and its timing table, at the quick setting.
defaults:
  - groups

trainer:
  max_steps: 1000
callbacks:
  rates:
    scenes: 100
  conditions: null
  rejection: null
  paper:
    _target_: metaradar.evaluation.groups.paper.PaperScene
    scenes: 100
    methods: [default, weighted_ms, mean_shift, density_peaks, dbscan, kmeans]
