_target_: metaradar.data.random_scenes.RandomSceneData
# Each batch takes one entry of each list; repeat an entry to favour it.
cells: [12, 12, 16, 24, 32, 32, 48, 48, 64, 80]
pulses: [8, 16, 16, 16, 16, 32, 32, 32, 32, 32, 32, 64]
frames: [10, 15, 20, 20, 35]
swell_share: 0.28  # scenes on a swell
room_share: 0.22  # scenes of walkers in a room
loud_share: 0.12  # scenes in clutter of up to 90 dB
spiky_share: 0.0  # further scenes in spiky clutter
# The stretch of clutter alone, for the marginal tail.
clutter_cells: 24
history: [5, 15, 25, 25, 25, 25, 50, 100]
age: [0, 0, 0, 10, 30, 70]
val_batches: 6
