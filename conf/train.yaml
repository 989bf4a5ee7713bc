defaults:
  - _self_
  - run

resume: false  # true continues the run in hydra.run.dir from its last checkpoint
monitor: val/score  # higher is better; picks the best checkpoint and stops early
patience: null  # validations without a better score before stopping; null never stops early
export: best  # the checkpoint that becomes the model: best or last
objective: ${monitor}  # the entry of metrics.json that ranks a sweep and that Optuna optimises
