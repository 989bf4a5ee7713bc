# @package _global_
# Measured over asked Pfa behind range windows and oversampling, beside dead cells and after dropouts.
defaults:
  - override /callbacks: none

callbacks:
  receivers:
    _target_: metaradar.evaluation.detection.receiver_rates.ReceiverRates
    detectors:
      default: {name: trained}
      ca_cfar: {name: ca_cfar}
      go_cfar: {name: go_cfar}
      so_cfar: {name: so_cfar}
      os_cfar: {name: os_cfar}
      mti_mtd: {name: mti_mtd}
      glrt: {name: glrt}
      anmf: {name: anmf}
      clutter_map: {name: clutter_map}
      doppler_map: {name: doppler_map}
      ar_filter: {name: ar_filter}
    most_trials: 204800
    receivers:
      ideal: {}
      boxcar 1.5x: {oversampling: 1.5}
      boxcar 3x: {oversampling: 3}
      Hann: {window: hann}
      Hann 3x: {window: hann, oversampling: 3}
      Hamming 2x: {window: hamming, oversampling: 2}
      Blackman-Harris 3x: {window: blackmanharris, oversampling: 3}
      Taylor: {window: taylor}
      Chebyshev 2x: {window: "chebwin:60", oversampling: 2}
      Kaiser: {window: "kaiser:9"}
      dead cells: {faults: {dead_cells: [10, 49]}}
      lost frames: {faults: {lost_frames: 0.2}}
      lost pulses: {faults: {lost_pulses: 0.03}}
      lost samples: {faults: {lost_samples: 0.003}}
      Hann and all losses:
        window: hann
        faults: {dead_cells: [10, 49], lost_frames: 0.1, lost_pulses: 0.01, lost_samples: 0.001}
  # IfCMD fine-tunes a network for every cell, so it gets fewer cells and more frames.
  ifcmd:
    _target_: metaradar.evaluation.detection.receiver_rates.ReceiverRates
    name: receivers_ifcmd
    title: False-alarm rate of IfCMD behind real receivers
    detectors:
      ifcmd: {name: ifcmd}
    most_trials: 120000
    frames: 1000
    cells: 24
    pulses: 32
    receivers:
      ideal: {}
      Hann: {window: hann}
      Hamming 3x: {window: hamming, oversampling: 3}
      boxcar 1.5x: {oversampling: 1.5}
      Blackman-Harris 2x: {window: blackmanharris, oversampling: 2}
      Taylor: {window: taylor}
      dead cells and lost frames: {faults: {dead_cells: [10, 13], lost_frames: 0.2}}
      Hann and all losses:
        window: hann
        faults: {dead_cells: [10, 13], lost_frames: 0.1, lost_pulses: 0.01, lost_samples: 0.001}
