# @package _global_
# The IfCMD paper's Figures 7 to 14 and Table 4 at the quick setting: a short training, and Pfa 1e-4.
defaults:
  - reproduce_ifcmd_full

data:
  episodes: 3
model:
  learning_rate: 2e-3
  final_learning_rate: null
trainer:
  max_steps: 2400
  val_check_interval: 400

callbacks:
  figures:
    pfa: 1e-4
    pfa_trials: 3e5
    pd_trials: 1000
    sets: 60
  similarity:
    pd_trials: 1000
  timing:
    frames: 30
