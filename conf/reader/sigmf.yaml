_target_: metaradar.readers.sigmf.SigmfReader
cells: null  # samples from one pulse to the next
