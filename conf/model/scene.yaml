_target_: metaradar.training.scene.SceneModule
start_from: default  # or a run directory, whose whitener and encoder are kept
afresh: false  # true forgets its censor and marginal tail
learning_rate: 3e-3
steps_per_scene: 4
replayed: 64  # earlier scenes in each step
ceiling: 300
calibration_trials: 300_000
trust_code: ${trust_code}
