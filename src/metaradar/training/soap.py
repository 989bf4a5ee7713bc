"""SOAP: AdamW in the eigenbases of each matrix's gradients, which takes a small network there in far fewer steps."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

# Steps between new bases, once the first ones have passed.
PERIOD = 10
# A longer side keeps its own axes: its eigenvectors would cost more than they save.
LONGEST_SIDE = 512


class Soap(torch.optim.Optimizer):
    """Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam", 2024. A kernel's inputs count as one side."""

    def __init__(
        self, params: list[Parameter], lr: float, betas: tuple[float, float] = (0.9, 0.99), weight_decay: float = 0.01
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    gradient = weight.grad.reshape(*weight.shape[:1] or (1,), -1)
                    self.state[weight] = self.state[weight] or _fresh_state(gradient)
                    direction = _direction(self.state[weight], gradient, *group["betas"])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction.reshape_as(weight), alpha=group["lr"])
        return loss


def _fresh_state(gradient: Tensor) -> dict[str, Any]:
    """`scatters` and `bases` are by axis. The momentum is kept in the weight's own axes, the squares in the bases."""
    sides = {axis: size for axis, size in enumerate(gradient.shape) if 1 < size <= LONGEST_SIDE}
    return {
        "count": 0,
        "momentum": torch.zeros_like(gradient),
        "squares": torch.zeros_like(gradient),
        "scatters": {axis: gradient.new_zeros(size, size) for axis, size in sides.items()},
        "bases": {axis: torch.eye(size).to(gradient) for axis, size in sides.items()},
    }


def _direction(state: dict[str, Any], gradient: Tensor, first: float, second: float) -> Tensor:
    state["count"] = count = state["count"] + 1
    bases = state["bases"]
    turned, momentum = _turned(torch.stack([gradient, state["momentum"].lerp_(gradient, 1 - first)]), bases)
    spread = (state["squares"].lerp_(turned.square(), 1 - second) / (1 - second**count)).sqrt_().add_(1e-8)
    direction = _turned(momentum / spread, {axis: basis.T for axis, basis in bases.items()}) / (1 - first**count)
    for axis, scatter in state["scatters"].items():
        rows = gradient.T if axis else gradient
        scatter.addmm_(rows, rows.T, beta=second)
        if count < PERIOD or count % PERIOD == 0:
            basis = torch.linalg.eigh(scatter.double()).eigenvectors.to(scatter).contiguous()
            state["squares"], bases[axis] = _turned(state["squares"], {axis: (bases[axis].T @ basis).square()}), basis
    return direction


def _turned(matrices: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for axis, basis in bases.items():
        matrices = matrices @ basis if axis else basis.T @ matrices
    return matrices
