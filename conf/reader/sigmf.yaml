_target_: metaradar.readers.formats.sigmf.SigmfReader
cells: null  # samples from one pulse to the next
