_target_: metaradar.data.random_sea.RandomSeaData
seas: 8
stretches: 4  # dwells of each sea
frames: 32
pulses: 16
history: [25, 100, 100, 200]  # each batch takes one
snr_db: [-6, 13]  # in one frame, against the modelled clutter
val_batches: 16
