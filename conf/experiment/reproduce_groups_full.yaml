# @package _global_
# The group paper's figures at the full setting, with every other group benchmark.
defaults:
  - groups

callbacks:
  rates:
    scenes: 2000
  conditions:
    scenes: 4000
  rejection:
    scenes: 4000
  paper:
    _target_: metaradar.evaluation.groups.paper.PaperScene
    scenes: 1000
    methods: ${..rates.methods}
