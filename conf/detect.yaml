defaults:
  - _self_
  - detector: default
  - reading

input: ???  # the recording; as the first argument, its path alone will do
output: outputs/detect  # directory for detections.csv, tracks.csv, detections.png and detections.json
pfa: 1e-4  # probability of a false alarm in one cell of one frame
dwell: null  # frames that each decision rests on, up to 128; null is one
support: null  # a target-free recording of the same cells, to adapt on first
model_dir: null  # a training run's directory; null uses the shipped weights
trust_code: false  # true lets the model in model_dir name classes outside the package
device: cpu
