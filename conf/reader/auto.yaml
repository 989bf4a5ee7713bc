_target_: metaradar.readers.formats.read_any
