# For model=ifcmd.
_target_: metaradar.networks.ifcmd_encoders.DenseEncoder
hidden: 128
