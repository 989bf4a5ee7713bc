# @package _global_
# Runs any experiment from end to end in seconds. Its results mean nothing.
# tiny/GROUP/NAME.yaml holds the small sizes of each data, model and callbacks choice.
trainer:
  max_steps: 4
  val_check_interval: 2
  limit_val_batches: 1
  log_every_n_steps: 1
