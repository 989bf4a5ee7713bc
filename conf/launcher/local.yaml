# @package _global_
# Every job of the sweep at once, each in its own process. Needs the submitit extra.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  mode: MULTIRUN
  launcher:
    timeout_min: 1440
