# @package _global_
# Times each part of 50 full-size steps, into fit-profile.txt in the run directory.
trainer:
  max_steps: 50
  profiler:
    _target_: pytorch_lightning.profilers.SimpleProfiler
    dirpath: ${hydra:runtime.output_dir}
    filename: profile
