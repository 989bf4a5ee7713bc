defaults:
  - _self_
  - run

model_dir: null  # a training run's directory; null scores the shipped weights
objective: null  # the entry of metrics.json that ranks a sweep; null takes the first
