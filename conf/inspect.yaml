defaults:
  - _self_
  - reading

input: ???  # the recording; as the first argument, its path alone will do
output: outputs/inspect  # directory for the picture
