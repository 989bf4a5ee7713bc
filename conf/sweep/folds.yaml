# @package _global_
# The IfCMD paper's 9-fold cross-validation.
defaults:
  - override /data: paper
  - override /model: ifcmd

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.fold: range(9)
