"""The MAML step. This is the only file that imports learn2learn."""

import contextlib
import io
import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# Two threads that redirect stderr at once would leave it redirected.
_IMPORTING = threading.Lock()


@cache
def _learn2learn() -> Any:
    # learn2learn imports gym, which prints a notice about features that are not used here.
    with _IMPORTING, contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
        import learn2learn
    return learn2learn


def adapt(
    network: nn.Module, loss: Callable[[nn.Module], Tensor], rate: float, steps: int = 1, first_order: bool = False
) -> nn.Module:
    """A copy of `network` after `steps` of gradient descent on `loss`. Gradients flow through it to `network`.

    Every parameter of `network` must take part in the loss.
    """
    with torch.enable_grad():
        learner = _learn2learn().MAML(network, rate, first_order=first_order).new()
        for _ in range(steps):
            learner.adapt(loss(learner.module))
    return learner.module  # type: ignore[no-any-return]
