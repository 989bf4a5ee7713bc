"""Access to TensorBoard for what Lightning's loggers do not carry: images, histograms and embeddings."""

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import TensorBoardLogger
from torch.utils.tensorboard import SummaryWriter


def boards(trainer: Trainer) -> list[SummaryWriter]:
    """The trainer's TensorBoard writers. Off rank 0, Lightning hands out writers that do nothing."""
    return [logger.experiment for logger in trainer.loggers if isinstance(logger, TensorBoardLogger)]
