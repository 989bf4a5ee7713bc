# Detectors and cases that the benchmark experiments share. A list holds variants; the best at each point counts.
alone:
  default: {name: trained}
ca_cfar:
  - {name: ca_cfar, oversampling: 4}
  - {name: ca_cfar, oversampling: 4, window: boxcar}
  - {name: ca_cfar, oversampling: 1, window: boxcar}
  - {name: ca_cfar, oversampling: 4, window: hamming}
  - {name: ca_cfar, oversampling: 4, window: hann}
  - {name: ca_cfar, oversampling: 4, window: "chebwin:90"}
mti_mtd:
  - {name: mti_mtd, oversampling: 4}
  - {name: mti_mtd, oversampling: 4, canceller: 1, window: boxcar}
  - {name: mti_mtd, oversampling: 4, canceller: 1, window: hamming}
  - {name: mti_mtd, oversampling: 4, canceller: 1, window: hann}
doppler_map:
  - {name: doppler_map, oversampling: 4}
  - {name: doppler_map, oversampling: 4, window: boxcar}
  - {name: doppler_map, oversampling: 4, window: hamming}
  - {name: doppler_map, oversampling: 4, window: hann}
ar_filter:
  - {name: ar_filter}
  - {name: ar_filter, order: 16}
  - {name: ar_filter, normalise: true, order: 6}
  - {name: ar_filter, normalise: true, order: 12}
paper_rivals:
  default: {name: trained}
  ca_cfar: ${lineup.ca_cfar}
  mti_mtd: ${lineup.mti_mtd}
  glrt: {name: glrt}
  anmf: {name: anmf}
  clutter_map: {name: clutter_map}
all_rivals:
  default: {name: trained}
  ca_cfar: ${lineup.ca_cfar}
  mti_mtd: ${lineup.mti_mtd}
  glrt: {name: glrt}
  anmf: {name: anmf}
  clutter_map: {name: clutter_map}
  doppler_map: ${lineup.doppler_map}
  ar_filter: ${lineup.ar_filter}
one_cell_rivals:
  default: {name: trained}
  glrt: {name: glrt}
  anmf: {name: anmf}
  doppler_map: ${lineup.doppler_map}
  ar_filter: ${lineup.ar_filter}
nine_points:
  II: {dopplers: [0.22, 0.25]}
  III: {dopplers: [-0.06, -0.03, 0.0, 0.03]}
  IV: {dopplers: [-0.25, -0.22, -0.19]}
gaussian: {I: {}, II: {}, III: {}, IV: {}, noise: {}}
