"""Gradient steps that stop at the first non-finite number."""

from typing import Any

import torch
from torch import Tensor, nn

from marlcurr.core.errors import DivergedError


class Optimizer:
    """Adam with a limit on the gradient's norm."""

    def __init__(self, module: nn.Module, lr: float, max_grad_norm: float) -> None:
        self._parameters = list(module.parameters())
        self._adam = torch.optim.Adam(self._parameters, lr=lr, fused=True)
        self._max_grad_norm = max_grad_norm
        self._last_good = [parameter.detach().clone() for parameter in self._parameters]

    def step(self, loss: Tensor, steps: int) -> None:
        """Descend on `loss`. If it is not finite, go back to the latest weights whose loss was, and raise."""
        self._adam.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, self._max_grad_norm, foreach=True)
        if not (loss.isfinite() and norm.isfinite()):
            _copy(self._last_good, self._parameters)
            raise DivergedError(
                f"the loss is not finite at step {steps:,} (loss {loss.item():g}, gradient norm {norm.item():g}); "
                "the policy keeps its last good weights"
            )
        _copy(self._parameters, self._last_good)
        self._adam.step()

    def state_dict(self) -> dict[str, Any]:
        """Adam's moments, in the order of the parameters, and the weights to go back to."""
        moments = self._adam.state_dict()["state"]
        return {"moments": [moments[index] for index in sorted(moments)], "last_good": self._last_good}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The reverse of `state_dict`."""
        self._adam.load_state_dict(self._adam.state_dict() | {"state": dict(enumerate(state["moments"]))})
        _copy(state["last_good"], self._last_good)


@torch.no_grad()
def _copy(sources: list, destinations: list) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)
