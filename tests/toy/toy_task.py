"""A task small enough to test the training machinery in milliseconds, with faults that can be switched on."""

import os
import signal

import pandas as pd
import torch
from matplotlib.figure import Figure
from safetensors.torch import load_file, save_file
from torch import nn

from metaradar.data.seeded import SeededDataModule
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.section import Section
from metaradar.training.base import TrainingModule


class Points(SeededDataModule):
    def __init__(self, seed, fold=0):
        super().__init__(seed, val_batches=2)
        self.fold = fold

    def draw(self, split, generator):
        points = torch.randn(32, 3, generator=generator, device=generator.device)
        return points, (points[:, self.fold % 3] > 0).long()


class Classifier(TrainingModule):
    """Has dropout, momentum and a schedule: all the state that a resumed run must get back."""

    def __init__(self, lr=0.05, fault=None, scores=None):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.2), nn.Tanh())
        self.head = nn.Linear(8, 2)
        self.lr, self.fault, self.scores = lr, fault, scores

    def training_step(self, batch):
        if str(self.global_step) == os.environ.get("TOY_KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        loss = nn.functional.cross_entropy(self.head(self.body(batch[0])), batch[1])
        self.log("train/loss", loss)
        if self.fault == "nan_loss" and self.global_step == 3:
            return loss * torch.nan
        if self.fault == "nan_gradient":
            return loss + (0 * self.head.bias.sum()).sqrt()
        if self.fault == "memory":
            torch.empty(2**50)
        if self.fault == "bug":
            raise KeyError("a bug")
        return loss

    def validation_step(self, batch):
        embeddings = self.body(batch[0])
        self.watch_embeddings(torch.ones_like(embeddings) if self.fault == "collapse" else embeddings, batch[1])
        score = -nn.functional.cross_entropy(self.head(embeddings), batch[1])
        if self.global_rank == 1:
            self.log("val/only_on_rank_1", 5.0)
        self.log("val/score", self.scores[self.global_step // 4 - 1] if self.scores else score)
        self.log("val/loss", -self.scores[self.global_step // 4 - 1] if self.scores else -score)
        self.log("val/rank", float(self.global_rank))

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.lr)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def export(self, directory):
        save_file(self.state_dict(), directory / "toy.safetensors")


class Weigh(Benchmark):
    def __init__(self, label="toy"):
        self.label = label

    def run(self, context):
        weights = load_file(context.model_dir / "model" / "toy.safetensors")["head.weight"]
        trials = sum(context.gather(len(range(context.rank, 101, context.world_size))))
        figure = Figure(figsize=(2, 1))
        figure.subplots().plot(weights[0])
        metrics = {"norm": weights.norm().item(), "trials": trials, "ranks": context.world_size}
        table = pd.DataFrame([{"label": self.label, **metrics}])
        return Section("Weights", self.label, metrics, {"weights": table}, {"weights": figure}, headline="weights")
