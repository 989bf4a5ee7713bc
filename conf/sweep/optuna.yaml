# @package _global_
# Needs the optuna extra. Give the ranges on the command line, as in
# 'model.learning_rate=tag(log, interval(1e-4, 1e-2))'
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: ${direction}
    n_trials: 20
    n_jobs: 1
    sampler:
      seed: 0
