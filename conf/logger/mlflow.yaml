# Needs the mlflow extra. Runs share one local store, unless MLFLOW_TRACKING_URI names another.
mlflow:
  _target_: pytorch_lightning.loggers.MLFlowLogger
  tracking_uri: ${oc.env:MLFLOW_TRACKING_URI,sqlite:///mlflow.db}
  experiment_name: metaradar
  run_name: ${hydra:runtime.output_dir}
