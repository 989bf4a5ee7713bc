_target_: metaradar.readers.formats.dca1000.Dca1000Reader
samples: null  # in a chirp
chirps: null  # in a frame, for each transmitter
lanes: null  # 2 or 4
receivers: 4
receiver: 0
transmitters: 1
transmitter: 0
bits: 16  # of the ADC: 12, 14 or 16
q_first: false  # true if the sensor swaps I and Q
slope_hz_per_s: null  # with sample_rate_hz, gives ranges
sample_rate_hz: null
