_target_: metaradar.data.hrrp.HrrpDataModule
library: null  # a scatterer table, or labelled profiles in NPZ, MAT or CSV; null simulates `vehicles`
unknown_labels: []  # vehicles to keep out of training and use to test rejection
# A table that has views at both depressions is split by them. Any other library is split by aspect sector.
train_depression_deg: 17
test_depression_deg: 15
profile_scale: auto  # amplitude, power or db; auto is amplitude, or logarithmic if there are negative values
radar:
  range_step_m: 0.15  # of the scenes to be recognised, and of a library of profiles
  range_m: 600
  beamwidth_deg: 3.82
  slope: 1.6
# Simulated vehicles, as [length, width] in metres.
# The unknown ones only test rejection, unless also in `vehicles`.
vehicles:
  truck: [8.0, 2.5]
  car: [4.5, 1.8]
unknown_vehicles:
  bus: [12.0, 2.5]
  motorcycle: [2.0, 0.8]
simulated_views: 20000  # of each vehicle
scenes: 64  # in a batch
val_batches: 8
