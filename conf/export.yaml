model_dir: ???  # a training run's directory, finished or not
checkpoint: best  # or last, or the path of any checkpoint of that run
output: null  # the directory that gets model/; null is model_dir itself, if that has no model yet
# The size of the calibration; null keeps the run's.
calibration_trials: null  # the default detector's
fit_batches: null  # IfCMD's
fitting_scenes: null  # the recognisers'
trust_code: false  # true lets the run name classes outside the package
device: cpu
