# For model=ifcmd.
_target_: metaradar.networks.ifcmd_encoders.PowerEncoder
floor: 0.1
