_target_: metaradar.data.measured.MeasuredData
input: ???  # a recording, in any format that metaradar inspect opens
truth: null  # a table with frame and cell columns, or all
support: null  # a target-free recording of the same clutter
train_part: 0.4
val_part: 0.1  # the rest is scored
batch: tasks  # episodes for model=ifcmd
cells: 48
history: 25
# As in detect. Add any other of its reading settings with a plus.
pulses: null
variable: null
axes: null
