defaults:
  - inspect
  - detector: default
  - _self_

input: ???
output: outputs/detect  # directory for detections.csv, detections.png and detections.json
pfa: 1e-4  # probability of a false alarm in one cell of one frame
support: null  # a target-free recording of the same cells, to adapt on first
model_dir: null  # a training run's directory; null uses the shipped weights
device: cpu

# detector=NAME picks another detector, such as ifcmd, ca_cfar, mti_mtd, glrt, anmf or clutter_map.
# The file is read with the settings that `metaradar inspect --help` explains: pulses, variable, axes, reader,
# correction, prf_hz, wavelength_m, range_m, cell_size_m and frame_period_s.
