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
    scenes: ${..rates.scenes}
    methods: ${..rates.methods}
