_target_: metaradar.readers.dca1000.Dca1000Reader
samples: null  # in a chirp
chirps: null  # in a frame, for each transmitter
lanes: null  # 2 or 4
receivers: 4
receiver: 0
transmitters: 1
transmitter: 0
slope_hz_per_s: null  # with sample_rate_hz, gives ranges
sample_rate_hz: null
