# What the config files of release 0.3.0 named: its experiments, and each class with its settings.
experiments: [ablation, ablation_weights, antennas, arbiter_weights, band, default_weights, dwell, dwell_weights, false_alarms,
  floor, groups, ifcmd, ifcmd_readings, ifcmd_shipped, ifcmd_weights, ipix, ipix_adaptation, ipix_dwell, measured, new_sea,
  receivers, recognizer_weights, recorded_tracks, recordings, reproduce_groups, reproduce_groups_full, reproduce_ifcmd,
  reproduce_ifcmd_full, scene_weights, scenes, spiky, streams, tracks, tuned_values]
classes:
  metaradar.cli.sweep.SweepReport: [repeats]
  metaradar.data.hrrp.HrrpDataModule: [library, profile_scale, radar, scenes, seed, simulated_views, test_depression_deg,
    train_depression_deg, unknown_labels, unknown_vehicles, val_batches, vehicles]
  metaradar.data.measured.MeasuredData: [axes, batch, cells, history, input, pulses, seed, support, train_part, truth, val_part,
    variable]
  metaradar.data.paper.PaperData: [cells, clutter, episodes, fold, frame_correlation, seed, shots, val_batches]
  metaradar.data.random_clutter.RandomClutterData: [cells, history, pulses, scored_frames, sea_share, seed, spiky_share,
    strip_cells, val_batches]
  metaradar.data.random_episodes.RandomEpisodeData: [episodes, sea_share, seed, shots, spiky_share, val_batches]
  metaradar.data.random_scenes.RandomSceneData: [age, cells, clutter_cells, crowding, frames, history, pulses, seed, val_batches]
  metaradar.data.random_sea.RandomSeaData: [frames, history, pulses, seas, seed, snr_db, stretches, val_batches]
  metaradar.evaluation.detection.antennas.AntennaBenchmark: [arrays, backgrounds, detectors, frames, most_trials, name,
    snrs_db, targets]
  metaradar.evaluation.detection.curves.DetectionCurves: [cases, curve_points, curve_span_db, detectors, name, pd_trials,
    pfa, pfa_trials, roc_points, scan_points, scan_scnr_db, sets, shared, title]
  metaradar.evaluation.detection.drone.DroneTrial: [detectors]
  metaradar.evaluation.detection.dwell.DwellFalseAlarms: [cases, cells, detectors, frames]
  metaradar.evaluation.detection.dwell.DwellGain: [cases, detectors, dwells, targets]
  metaradar.evaluation.detection.false_alarms.FalseAlarmRates: [alarms, cases, detectors, least_trials, most_trials, name,
    pfas, sets, title]
  metaradar.evaluation.detection.floating.FloatingTarget: [clutter, detectors, dwells, target]
  metaradar.evaluation.detection.measured.MeasuredScores: [add_targets, detectors, name, recordings]
  metaradar.evaluation.detection.new_sea.NewSea: [frames, meta_steps, recordings, scnr_db]
  metaradar.evaluation.detection.paper.IfcmdPaper: [curve_points, curve_span_db, detectors, figures, pd_trials, pfa, pfa_trials,
    scan_points, sets, shared]
  metaradar.evaluation.detection.receiver_rates.ReceiverRates: [cells, detectors, frames, most_trials, name, pulses, receivers,
    title]
  metaradar.evaluation.detection.recordings.RealScenes: [data_dir, detectors, targets]
  metaradar.evaluation.detection.similarity.SimilarityDensities: [detector, frame_correlation, pd_trials]
  metaradar.evaluation.detection.staying.StayingTargets: [detectors]
  metaradar.evaluation.detection.timing.TimePerCell: [cells, detectors, frames]
  metaradar.evaluation.detection.tuned_values.TunedValues: []
  metaradar.evaluation.detection.whole_scenes.WholeScenes: [detectors, frames, most_cells, most_pulses, only_held, pfa,
    scenes]
  metaradar.evaluation.groups.conditions.GroupConditions: [scenes]
  metaradar.evaluation.groups.impairments.GroupImpairments: [methods, scenes]
  metaradar.evaluation.groups.paper.PaperScene: [methods, scenes]
  metaradar.evaluation.groups.rates.GroupRates: [counts, detail_snr_db, methods, scenes, snr_db]
  metaradar.evaluation.groups.rejection.GroupRejection: [scenes]
  metaradar.evaluation.groups.tracks.GroupTracks: [ground_db, scenes, snr_db]
  metaradar.evaluation.groups.views.GroupViews: [scenes]
  metaradar.evaluation.tracking.crossing.CrossingTargets: [scenes]
  metaradar.evaluation.tracking.errors.TrackingError: [rival, scenes, tuning_scenes]
  metaradar.evaluation.tracking.measured.MeasuredTracks: [data_dir, dwells]
  metaradar.networks.default.DefaultNetwork: [difference, encoder, encoder_width, inner_rate, inner_steps, reach, whitener,
    whitener_width]
  metaradar.networks.dwell.DwellNetwork: [inner_rate, inner_steps, siamese, width]
  metaradar.networks.ifcmd.IfcmdNetwork: [anchor_weight, bins, centred, inner_rate, inner_steps, negatives_only, normalisation,
    samples, scnr_db, temperature, width]
  metaradar.networks.ifcmd_encoders.DenseEncoder: [hidden]
  metaradar.networks.ifcmd_encoders.DopplerEncoder: [hidden]
  metaradar.networks.ifcmd_encoders.PowerEncoder: [floor]
  metaradar.readers.formats.dca1000.Dca1000Reader: [bits, chirps, config, cut_short, lanes, q_first, real, receiver, receivers,
    sample_rate_hz, samples, slope_hz_per_s, transmitter, transmitters]
  metaradar.readers.formats.ipix.IpixReader: [channels]
  metaradar.readers.formats.read_any: []
  metaradar.readers.formats.sigmf.SigmfReader: [cells]
  metaradar.training.arbiter.ArbiterModule: [afresh, calibration_trials, input_noise, learning_rate, replayed, scenes, start_from,
    trust_code, weight_decay]
  metaradar.training.default.DefaultModule: [calibration_trials, ceiling, divergence_weight, dopplers, first_order, learning_rate,
    meta_tasks, meta_weight, network, start_from, supcon_weight, temperature, trust_code]
  metaradar.training.dwell.DwellModule: [calibration_trials, learning_rate, network, start_from, supcon_weight, trust_code]
  metaradar.training.groups.GroupModule: [encoder_width, features, fitting_scenes, from_scratch, learning_rate, locator_width,
    range_step_m, rejected, temperature, weight_decay]
  metaradar.training.ifcmd.IfcmdModule: [final_learning_rate, first_order, fit_batches, learning_rate, network, start_from,
    trust_code]
  metaradar.training.scene.SceneModule: [afresh, calibration_trials, ceiling, learning_rate, replayed, start_from, steps_per_scene,
    trust_code]
