"""What Lightning's loggers have no common call for: pictures, histograms and embeddings."""

import shutil
from pathlib import Path

from matplotlib.image import imread
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import CometLogger, CSVLogger, MLFlowLogger, TensorBoardLogger
from torch.utils.tensorboard import SummaryWriter


def boards(trainer: Trainer) -> list[SummaryWriter]:
    """The trainer's TensorBoard writers. Off rank 0, Lightning hands out writers that do nothing."""
    return [logger.experiment for logger in trainer.loggers if isinstance(logger, TensorBoardLogger)]


def log_picture(trainer: Trainer, key: str, path: Path) -> None:
    """Hand a PNG file to each logger that can take one."""
    step = trainer.global_step
    for logger in trainer.loggers:
        if isinstance(logger, TensorBoardLogger):
            logger.experiment.add_image(key, imread(path)[..., :3], step, dataformats="HWC")
        elif isinstance(logger, MLFlowLogger):
            logger.experiment.log_artifact(logger.run_id, str(path), "plots")
        elif isinstance(logger, CometLogger):
            logger.experiment.log_image(str(path), name=key, step=step)
        elif isinstance(logger, CSVLogger):
            shutil.copy(path, logger.experiment.log_dir)
        elif hasattr(logger, "log_image"):  # Weights & Biases, or a logger of the user's own
            logger.log_image(key, [str(path)], step)
