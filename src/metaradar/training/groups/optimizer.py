"""Muon for convolution kernels. `torch.optim.Muon` takes matrices only, and no other parameters beside them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter


class KernelMuon(torch.optim.AdamW):
    """`kernels` step along their orthogonalised momentum, scaled to AdamW's step size; `others` use AdamW."""

    def __init__(self, kernels: list[Parameter], others: list[Parameter], lr: float, weight_decay: float) -> None:
        groups: list[dict[str, Any]] = [{"params": kernels}, {"params": others, "weight_decay": 0}]
        super().__init__(groups, lr, (0.9, 0.98), weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[0]
        for kernel in group["params"]:
            # AdamW expects a step count in every state that it loads.
            self.state[kernel] = self.state[kernel] or {"step": torch.zeros(()), "momentum": torch.zeros_like(kernel)}
            momentum = self.state[kernel]["momentum"]
            direction = _orthogonal(kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9).flatten(1))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(direction.reshape_as(kernel), alpha=0.2 * max(direction.shape) ** 0.5 * group["lr"])
            kernel.grad = None
        super().step()
        return loss


def _orthogonal(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by Newton-Schulz iteration on the Gram matrix, which is the smaller."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)

    def factor_of(gram: Tensor) -> Tensor:
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        return factor

    gram = matrix @ matrix.T
    product = factor = factor_of(gram)
    for _ in range(4):
        gram = factor @ gram @ factor
        factor = factor_of(gram)
        product = factor @ product
    return product @ matrix
