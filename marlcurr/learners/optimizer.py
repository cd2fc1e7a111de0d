"""Gradient steps that stop at the first non-finite number."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from marlcurr.core.errors import DivergedError
from marlcurr.networks.arrays import on_kernels

_ADAM: dict[str, Any] = {"beta1": 0.9, "weight_decay": 0, "amsgrad": False, "maximize": False}


class Optimizer:
    """Adam with a limit on the gradient's norm.

    It uses torch's functional Adam, since making a `torch.optim.Adam` imports torch's compiler, which takes seconds.
    """

    _decay = 0.999
    """Of the mean squared gradient."""

    def __init__(self, module: nn.Module, lr: float, max_grad_norm: float, eps: float = 1e-8) -> None:
        self._parameters: list[Any] = list(module.parameters())
        self._max_grad_norm, self._eps = max_grad_norm, eps
        self._last_good = nn.utils.parameters_to_vector(self._parameters).detach()
        pieces = self._last_good.split([parameter.numel() for parameter in self._parameters])
        self._state = self._moments(self._parameters)
        self._state["last_good"] = list(map(Tensor.view_as, pieces, self._parameters))
        self._deferred = not on_kernels(self._last_good)
        self._lr: Any = self._last_good.new_full((), lr) if self._deferred else lr
        self._report = self._last_good.new_zeros(2)  # the latest loss and norm, or the first that were not finite

    @property
    def lr(self) -> float:
        """The learning rate. A new value also reaches graphs that have been recorded."""
        return float(self._lr)

    @lr.setter
    def lr(self, value: float) -> None:
        self._lr = self._lr.fill_(value) if self._deferred else value

    def step(self, loss: Tensor, steps: int) -> None:
        """Descend on `loss`. If it is not finite, go back to the latest weights whose loss was, and raise.

        On a GPU the host does not wait to find out. That step and all later ones do nothing, until `check` raises.
        """
        parameters, state = self._parameters, self._state
        for parameter in parameters:
            parameter.grad = None
        loss.backward()
        with torch.no_grad():
            gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            if self._max_grad_norm < math.inf:
                torch._foreach_mul_(gradients, (self._max_grad_norm / (norm + 1e-6)).clamp_(max=1))
            skip = self._note(loss, norm) if self._deferred else None
            if skip is None:
                self._stop_unless_finite(loss.item(), norm.item(), steps)
                torch._foreach_copy_(state["last_good"], parameters)
            self._move(gradients, skip)

    def review(self, count: int) -> None:
        """Do any work that is due after so many steps in all, and that a graph could not hold."""

    def check(self, steps: int) -> None:
        """Wait for the steps so far, and raise as `step` would have on the CPU."""
        if self._deferred:
            loss, norm = self._report.tolist()
            self._stop_unless_finite(loss, norm, steps)

    def state_dict(self) -> dict[str, Any]:
        """Adam's moments, and the weights to go back to."""
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The reverse of `state_dict`."""
        for name, tensors in self._state.items():
            _copy(state[name], tensors)

    @staticmethod
    def _moments(moved: list[Tensor]) -> dict[str, list[Tensor]]:
        means, squares = (list(map(torch.zeros_like, moved)) for _ in range(2))
        return {"means": means, "squares": squares, "steps": [each.new_zeros(()) for each in moved]}

    def _move(self, gradients: list[Tensor], skip: Tensor | None) -> None:
        """Change the parameters, unless `skip` is 1."""
        self._adam(self._parameters, gradients, skip)

    def _adam(self, moved: list[Tensor], gradients: list[Tensor], skip: Tensor | None) -> None:
        means, squares, steps = (self._state[name] for name in ("means", "squares", "steps"))
        rates: dict[str, Any] = {"lr": self._lr, "eps": self._eps, "beta2": self._decay}
        adam(moved, gradients, means, squares, [], steps, fused=True, found_inf=skip, **rates, **_ADAM)

    def _note(self, loss: Tensor, norm: Tensor) -> Tensor:
        """1 if this step or an earlier one was not finite. Otherwise 0, and the weights are kept as good."""
        report = self._report
        torch.where(report.isfinite().all(), torch.stack([loss.reshape(()).float(), norm]), report, out=report)
        good = report.isfinite().all()
        torch.where(good, nn.utils.parameters_to_vector(self._parameters), self._last_good, out=self._last_good)
        return (~good).float()

    def _stop_unless_finite(self, loss: float, norm: float, steps: int) -> None:
        if not (math.isfinite(loss) and math.isfinite(norm)):
            _copy(self._state["last_good"], self._parameters)
            self._report.zero_()
            raise DivergedError(
                f"the loss is not finite at step {steps:,} (loss {loss:g}, gradient norm {norm:g}); "
                "the policy keeps its last good weights"
            )


@torch.no_grad()
def _copy(sources: list[Tensor], destinations: list[Tensor]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)
