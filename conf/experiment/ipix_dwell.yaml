# @package _global_
# The sphere of run 30 at 0.512 s and 1.024 s, and false alarms with a dwell in each IPIX file: ipix_dir=FOLDER.
defaults:
  - ipix

dwells:
  half_second: {name: trained, dwell: 16, contiguous: true}
  one_second: {name: trained, dwell: 32, contiguous: true}
callbacks:
  sea:
    detectors: ${dwells}
    add_targets: false
  sphere:
    detectors: ${dwells}
    pfa: 1e-3
