# @package _global_
# The paper's 9-fold cross-validation.
defaults:
  - override /data: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.fold: range(9)
