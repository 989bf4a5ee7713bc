# Arguments of Lightning's Trainer. Add any other with a plus: +trainer.max_time=00:01:00:00
max_steps: auto  # 600 with model.soap, and otherwise 1500
val_check_interval: 100  # batches between validations, and so between checkpoints
limit_val_batches: null
log_every_n_steps: 10
gradient_clip_val: auto  # 5 for the default detector and none for the others; null never clips
accumulate_grad_batches: 1
accelerator: cpu
devices: 1
num_nodes: 1
strategy: auto
precision: 32-true  # or bf16-mixed
