network:
  whitener_width: 8
  encoder_width: 8
calibration_trials: 2000
