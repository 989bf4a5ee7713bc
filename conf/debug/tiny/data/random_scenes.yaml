cells: [12]
pulses: [16]
frames: [10]
history: [5]
