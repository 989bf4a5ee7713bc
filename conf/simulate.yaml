output: ???  # .npy; or .npz, .mat or .h5, which also hold the PRF, wavelength and ranges
seed: 0
frames: 100
cells: 128
pulses: 32
prf_hz: 400.0
wavelength_m: 0.25
cell_size_m: 15.0
clutter: [II, III]  # side by side in range: I, II, III, IV, noise, or a model's _target_ and settings

# null places two weak targets that enter part-way, and [] leaves clutter alone. Otherwise give the fields of
# metaradar.simulation.targets.Target, as in 'targets=[{cell:30,velocity_mps:-15,scnr_db:-35,start:40}]'.
targets: null

# Several antennas give [frames, channels, cells, pulses]; targets then take angle_deg and deg_per_frame.
antennas: null  # how many in a line at half a wavelength, their positions in wavelengths, or {beamwidth_deg:4}
transmitters: 1  # that take turns; each has an equal run of the channels
clutter_angle_deg: 0
clutter_spread_deg: null  # 0 is fully correlated between the antennas, and null independent

# Still echoes, with the fields of Ground and Building in metaradar.simulation.still. Levels are over the noise.
ground: null  # as in 'ground={cnr_db:30}'
buildings: []  # as in 'buildings=[{cell:40.3,cnr_db:60,drift_deg:1}]'
leakage_db: null  # the antenna's own echo, between the first two cells

receiver:
  window: boxcar  # across range: a SciPy window such as hann or chebwin:60
  oversampling: 1  # cells in one resolution cell
  phase_per_cell: 0  # cycles, from a carrier left in the range response
  faults:
    interference: 0  # share of the pulses
    interference_db: 30
    burst_pulses: 1
    lost_samples: 0  # shares; whatever is lost is zero
    lost_pulses: 0
    lost_frames: 0
    pulse_window: boxcar  # a taper already applied across each frame's pulses
    first_chirp_error: 0  # relative error of the first pulse's gain, the same in every frame
    first_chirp_jitter: 0  # the same, redrawn for each frame
    gain_step_db: 0
    phase_step_deg: 0
    step_frame: null  # null is the middle frame
    dead_cells: []  # the first and the last, as in [10,49]

# true draws clutter, still echoes, targets and receiver at random, from the family that the default detector trains on.
# swell puts them on a sea with travelling waves, and room makes the targets walkers whose echoes reverberate.
random: false

# Either writes monopulse data of vehicles instead, for `recognize`. Only output, seed and library then apply.
scenes: null  # this many scenes, each of a pair
driving: null  # a recording of this many frames, of a pair that drives and turns over ground
library: null  # the vehicles, as data.library in training; null is the simulated truck and car
