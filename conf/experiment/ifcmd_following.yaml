# @package _global_
# The shipped IfCMD's Pfa in spiky clutter and in the IPIX sea, with and without following: ipix_dir=FOLDER.
defaults:
  - ipix

detectors:
  ifcmd: {name: trained, shipped: ifcmd}
  ifcmd_once: {name: trained, shipped: ifcmd, follow: false}

callbacks:
  sphere: null
  sea:
    detectors: ${detectors}
    add_targets: false
  redrawn: &spiky
    _target_: metaradar.evaluation.detection.receiver_rates.ReceiverRates
    name: redrawn
    title: Shape 0.5, texture redrawn in each frame
    detectors: ${detectors}
    receivers: {ideal: {}}
    clutter:
      _target_: metaradar.simulation.clutter.named_clutter
      name: III
      texture: {_target_: metaradar.simulation.texture.Texture, shape: 0.5}
    most_trials: 120000
    frames: 1000
    cells: 24
    pulses: 32
  lasting:
    <<: *spiky
    name: lasting
    title: Shape 1, texture correlated over 5 frames
    clutter:
      _target_: metaradar.simulation.clutter.named_clutter
      name: III
      texture: {_target_: metaradar.simulation.texture.Texture, shape: 1, frames: 5}
