_target_: metaradar.data.random_clutter.RandomClutterData
cells: 48  # tasks in a batch
# Each batch takes one entry of each list; repeat an entry to favour it.
pulses: [32]
history: [5, 10, 25, 25, 40]
strip_cells: [1, 1, 3, 8, 8]
scored_frames: 2
spiky_share: 0.25
sea_share: 0.25
val_batches: 6
