# What train and evaluate share. Later entries override earlier ones.
defaults:
  - _self_
  - trainer: default
  - logger: tensorboard
  - data: random_clutter
  - model: default
  - callbacks: detection
  - experiment: null
  - debug: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
objective: val/score  # the entry of metrics.json that ranks a sweep and that Optuna optimises
direction: maximize  # or minimize

data:
  seed: ${seed}

hydra:
  output_subdir: null
  run:
    dir: outputs/${hydra.job.config_name}/${now:%Y-%m-%d_%H-%M-%S}
  sweep:
    dir: outputs/sweep/${now:%Y-%m-%d_%H-%M-%S}
    subdir: ${hydra.job.num}
