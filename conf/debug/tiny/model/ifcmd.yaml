network:
  width: 8
  samples: 64
fit_batches: 4
