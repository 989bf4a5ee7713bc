_target_: metaradar.data.paper.PaperData
clutter: [I, II, III]
cells: 100  # range cells of each clutter
episodes: 10
shots: 25
frame_correlation: 0.0
fold: null  # 0 to 8 validates on that ninth of the training cells
val_batches: 4
