defaults:
  - _self_
  - run

model_dir: null  # a training run's directory; null scores the shipped weights
