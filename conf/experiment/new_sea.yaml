# @package _global_
# What 2, 10 or 60 s of a new sea teach: data.input is an IPIX file of 131 s, whose second half is scored.
defaults:
  - measured

duration: 60s
parts:
  2s: {train: 0.016, val: 0.484}
  10s: {train: 0.077, val: 0.423}
  60s: {train: 0.458, val: 0.042}
data:
  train_part: ${parts.${duration}.train}
  val_part: ${parts.${duration}.val}
# Choosing a checkpoint would use more of the sea than `duration`.
export: last
