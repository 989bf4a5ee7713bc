_target_: metaradar.training.soap.Soap
