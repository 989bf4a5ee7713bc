# @package _global_
# A short training of IfCMD, scored at the paper's nine points. Sweep it over what the paper leaves open.
defaults:
  - reproduce_ifcmd

objective: paper/ifcmd/median_gain_db
detectors:
  default: null
  glrt: null
  anmf: null
callbacks:
  figures:
    figures: [8, 9, 13]
    curve_points: 0
    scan_points: 0
  similarity: null
  timing: null
