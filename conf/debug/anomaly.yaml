# @package _global_
# Names the operation that first makes a NaN. It is several times slower.
trainer:
  detect_anomaly: true
