weigh:
  _target_: toy_task.Weigh
  label: toy
