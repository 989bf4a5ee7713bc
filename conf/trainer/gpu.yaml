defaults:
  - default

accelerator: cuda
