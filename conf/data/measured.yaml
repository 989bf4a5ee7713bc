_target_: metaradar.data.measured.MeasuredData
input: ???  # a recording in any format that metaradar inspect opens, a pattern such as sea/*.npy, or a list
truth: null  # for each: a table with frame and cell columns, or all; {stem} in a path is the recording's name
support: null  # for each: a target-free recording of the same clutter
# Parts of the files if there are several, and of the frames if there is one.
train_part: 0.4
val_part: 0.1  # the rest is scored
batch: tasks  # episodes for model=ifcmd
cells: 48
history: 25
# As in detect. Add any other of its reading settings with a plus.
pulses: null
variable: null
axes: null
