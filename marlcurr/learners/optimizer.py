"""Gradient steps that stop at the first non-finite number."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from marlcurr.core.errors import DivergedError

_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


class Optimizer:
    """Adam with a limit on the gradient's norm.

    It uses torch's functional Adam, since making a `torch.optim.Adam` imports torch's compiler, which takes seconds.
    """

    def __init__(self, module: nn.Module, lr: float, max_grad_norm: float) -> None:
        self._parameters: list[Any] = list(module.parameters())
        self._lr, self._max_grad_norm = lr, max_grad_norm
        self._state = {
            "means": [torch.zeros_like(parameter) for parameter in self._parameters],
            "squares": [torch.zeros_like(parameter) for parameter in self._parameters],
            "steps": [parameter.new_zeros(()) for parameter in self._parameters],
            "last_good": [parameter.detach().clone() for parameter in self._parameters],
        }

    def step(self, loss: Tensor, steps: int) -> None:
        """Descend on `loss`. If it is not finite, go back to the latest weights whose loss was, and raise."""
        parameters, state = self._parameters, self._state
        for parameter in parameters:
            parameter.grad = None
        loss.backward()
        norm = nn.utils.clip_grad_norm_(parameters, self._max_grad_norm, foreach=True).item()
        if not (math.isfinite(loss.item()) and math.isfinite(norm)):
            _copy(state["last_good"], parameters)
            raise DivergedError(
                f"the loss is not finite at step {steps:,} (loss {loss.item():g}, gradient norm {norm:g}); "
                "the policy keeps its last good weights"
            )
        _copy(parameters, state["last_good"])
        gradients = [parameter.grad for parameter in parameters]
        with torch.no_grad():
            adam(
                parameters,
                gradients,
                state["means"],
                state["squares"],
                [],
                state["steps"],
                fused=True,
                lr=self._lr,
                **_ADAM,
            )

    def state_dict(self) -> dict[str, Any]:
        """Adam's moments, in the order of the parameters, and the weights to go back to."""
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The reverse of `state_dict`."""
        for name, tensors in self._state.items():
            _copy(state[name], tensors)


@torch.no_grad()
def _copy(sources: list[Tensor], destinations: list[Tensor]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)
