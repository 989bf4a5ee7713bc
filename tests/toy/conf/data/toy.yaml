_target_: toy_task.Points
fold: 0
