# What the config files of release 0.2.0 named: its experiments, and each class with its settings.
experiments: [ablation, ablation_weights, band, default_weights, false_alarms, floor, groups, ifcmd, ifcmd_readings, ifcmd_weights,
  ipix, measured, reproduce_groups, reproduce_groups_full, reproduce_ifcmd, reproduce_ifcmd_full, spiky, streams]
classes:
  metaradar.cli.sweep.SweepReport: [repeats]
  metaradar.data.hrrp.HrrpDataModule: [library, profile_scale, radar, scenes, seed, simulated_views, test_depression_deg,
    train_depression_deg, unknown_labels, unknown_vehicles, val_batches, vehicles]
  metaradar.data.measured.MeasuredData: [axes, batch, cells, history, input, pulses, seed, support, train_part, truth, val_part,
    variable]
  metaradar.data.paper.PaperData: [cells, clutter, episodes, fold, frame_correlation, seed, shots, val_batches]
  metaradar.data.random_clutter.RandomClutterData: [cells, history, pulses, scored_frames, sea_share, seed, spiky_share,
    strip_cells, val_batches]
  metaradar.evaluation.detection.curves.DetectionCurves: [cases, curve_points, curve_span_db, detectors, name, pd_trials,
    pfa, pfa_trials, scan_points, scan_scnr_db, sets, shared, title]
  metaradar.evaluation.detection.drone.DroneTrial: [detectors]
  metaradar.evaluation.detection.false_alarms.FalseAlarmRates: [alarms, cases, detectors, least_trials, most_trials, name,
    pfas, sets, title]
  metaradar.evaluation.detection.measured.MeasuredScores: [detectors, name, recordings]
  metaradar.evaluation.detection.paper.IfcmdPaper: [curve_points, curve_span_db, detectors, figures, pd_trials, pfa, pfa_trials,
    scan_points, sets, shared]
  metaradar.evaluation.detection.similarity.SimilarityDensities: [detector, frame_correlation, pd_trials]
  metaradar.evaluation.detection.staying.StayingTargets: [detectors]
  metaradar.evaluation.detection.timing.TimePerCell: [cells, detectors, frames]
  metaradar.evaluation.groups.conditions.GroupConditions: [scenes]
  metaradar.evaluation.groups.paper.PaperScene: [methods, scenes]
  metaradar.evaluation.groups.rates.GroupRates: [counts, detail_snr_db, methods, scenes, snr_db]
  metaradar.evaluation.groups.rejection.GroupRejection: [scenes]
  metaradar.networks.default.DefaultNetwork: [difference, encoder, encoder_width, inner_rate, inner_steps, reach, whitener,
    whitener_width]
  metaradar.networks.ifcmd.IfcmdNetwork: [bins, inner_rate, inner_steps, negatives_only, normalisation, samples, scnr_db,
    temperature, width]
  metaradar.readers.dca1000.Dca1000Reader: [bits, chirps, lanes, q_first, receiver, receivers, sample_rate_hz, samples,
    slope_hz_per_s, transmitter, transmitters]
  metaradar.readers.formats.read_any: []
  metaradar.readers.ipix.IpixReader: [channels]
  metaradar.readers.sigmf.SigmfReader: [cells]
  metaradar.training.default.DefaultModule: [calibration_trials, ceiling, divergence_weight, dopplers, first_order, learning_rate,
    meta_tasks, meta_weight, network, start_from, supcon_weight, temperature]
  metaradar.training.groups.GroupModule: [encoder_width, features, fitting_scenes, learning_rate, locator_width, range_step_m,
    rejected, temperature, weight_decay]
  metaradar.training.ifcmd.IfcmdModule: [final_learning_rate, first_order, fit_batches, learning_rate, network]
