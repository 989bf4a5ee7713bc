defaults:
  # What train and evaluate share. Later entries override earlier ones.
  - _self_
  - trainer: default
  - logger: tensorboard
  - data: random_clutter
  - model: default
  - encoder: stock
  - loss: stock
  - optimizer: stock
  - schedule: stock
  - callbacks: detection
  - experiment: null
  - sweep: null
  - launcher: null
  - debug: null
  - optional debug@data: ${debug}/data/${data}
  - optional debug@model: ${debug}/model/${model}
  - optional debug@callbacks: ${debug}/callbacks/${callbacks}
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
trust_code: false  # true lets model_dir or model.start_from name classes outside the package
direction: maximize  # or minimize: which way the objective is better

data:
  seed: ${seed}

hydra:
  output_subdir: null
  run:
    dir: outputs/${hydra.job.config_name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/sweep/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: ${hydra.job.num}
  callbacks:
    sweep_report:
      _target_: metaradar.cli.sweep.SweepReport
      repeats: [seed, data.fold]
