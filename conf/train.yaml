defaults:
  - _self_
  - run

resume: false  # true continues the run in hydra.run.dir from its last checkpoint
monitor: val/score  # picks the best checkpoint and stops early
monitor_direction: null  # maximize or minimize; null maximises val/score, and follows direction for the objective
patience: null  # validations without a better score before stopping; null never stops early
export: best  # the checkpoint that becomes the model: best or last
compile: false  # true, or a backend, hands the encoder to torch.compile
objective: ${monitor}  # the entry of metrics.json that ranks a sweep and that Optuna optimises
