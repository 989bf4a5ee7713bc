# `scenes` is for each point or row. Drop a benchmark with, for example, callbacks.rates=null.
rates:
  _target_: metaradar.evaluation.groups.rates.GroupRates
  scenes: 300
  methods: [default, weighted_ms, mean_shift, density_peaks, dbscan, kmeans]
  counts: [2, 4]  # vehicles in a group
  snr_db: [9, 32, 1]  # first, last and step
  detail_snr_db: 15  # of the confusions, clusters and times
conditions:
  _target_: metaradar.evaluation.groups.conditions.GroupConditions
  scenes: 1000
rejection:
  _target_: metaradar.evaluation.groups.rejection.GroupRejection
  scenes: 1000
