defaults:
  # What inspect and detect share.
  - _self_
  - reader: auto

# How to read the file. Most files need none of these, and an error says which to pass.
# reader=dca1000, reader=ipix and reader=sigmf have settings of their own.
pulses: null  # in a frame; as stored, or 32 for a continuous series
variable: null  # the array, column or polarisation to read, or [I,Q]
axes: null  # frames, cells, pulses, iq or an index for each stored axis, as in [cells,pulses] for fast x slow time
correction: auto  # of receiver offset and IQ imbalance: auto, always or none

# For results in seconds, metres and m/s. These take the place of what the file says.
prf_hz: null
wavelength_m: null
range_m: null  # of each cell, or of the first with cell_size_m
cell_size_m: null
frame_period_s: null  # if there are gaps between frames
