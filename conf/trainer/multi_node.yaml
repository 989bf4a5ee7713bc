# One process per device, started by srun or torchrun. Give them all the same hydra.run.dir, on a shared disk.
defaults:
  - default

accelerator: cuda
devices: 4
num_nodes: 2
strategy: ddp
