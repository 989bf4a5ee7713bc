rates:
  scenes: 4
  snr_db: [15, 30, 15]
conditions:
  scenes: 4
