_target_: metaradar.training.default.DefaultModule
network:
  _target_: metaradar.networks.default.DefaultNetwork
  whitener_width: 32
  encoder_width: 64
  reach: 4  # neighbours on each side; 0 uses none
  whitener: true
  encoder: true
  difference: true
  inner_rate: 0.1
  inner_steps: 1  # 0 turns MAML off
learning_rate: 3e-3
soap: true  # from scratch, SOAP at twice that rate takes AdamW's place
dopplers: 8
ceiling: 30
divergence_weight: 0.1
supcon_weight: null  # off, since it adds nothing; 0.01 for a loss of your own
temperature: 0.2
meta_weight: null  # off too; the shipped weights had 0.1
meta_tasks: 1
first_order: false
calibration_trials: 300_000
start_from: null  # default, or a run directory: fine-tune those weights
trust_code: ${trust_code}
