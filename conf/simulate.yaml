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

# A number writes that many monopulse scenes of trucks and cars instead, for `recognize`. Only output and seed apply.
scenes: null
