# For model=ifcmd.
_target_: metaradar.data.random_episodes.RandomEpisodeData
episodes: 3
shots: 25
spiky_share: 0.1
sea_share: 0.1
val_batches: 4
