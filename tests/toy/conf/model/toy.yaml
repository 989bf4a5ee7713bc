_target_: toy_task.Classifier
lr: 0.05
fault: null
scores: null
