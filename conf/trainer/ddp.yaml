# Several processes on one machine: GPUs if it has any, otherwise CPU cores.
defaults:
  - default

accelerator: auto
devices: 2
# Plain `ddp` starts the other ranks by running the command again, which would replay a whole sweep.
strategy: ddp_spawn
