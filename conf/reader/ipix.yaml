_target_: metaradar.readers.formats.ipix.IpixReader
channels: null  # the ADC channels of I and Q, such as [0,1], then those for hv and vh; 1993 files name their own
