# Several processes on one machine: GPUs if it has any, otherwise CPU cores.
defaults:
  - default

accelerator: auto
devices: 2
strategy: ddp_spawn
