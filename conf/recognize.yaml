input: ???  # NPZ, MAT or HDF5 with sum, difference and range_m, and perhaps beamwidth_deg and slope
model_dir: ???  # the directory of a run of `metaradar train experiment=groups`, or a saved recogniser
output: outputs/recognize  # directory for subtargets.csv and subtargets.png
method: default  # or weighted_ms, the paper's; or its rivals mean_shift, density_peaks, dbscan, kmeans
beamwidth_deg: null  # null takes the file's value, or else the one used in training
slope: null  # Re(difference / sum) = slope * azimuth / beamwidth; null as for beamwidth_deg
trust_code: false  # true lets the model name classes outside the package
device: cpu
