"""Mixers: from each agent's value to the team's.

`mixer(state)` gives a mixing function for those states: call it on values [..., N], or hand it to `losses.cfcql`,
which uses its `advantages` to get every counterfactual value without running the mixer again.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlcurr.losses.offline import one_by_one
from marlcurr.losses.tensors import check_shapes
from marlcurr.networks.arrays import on_kernels
from marlcurr.networks.branches import branches
from marlcurr.networks.dense import Dense
from marlcurr.networks.mixer_kernels import Advantages, Total
from marlcurr.networks.mixer_penalty import Penalty
from marlcurr.networks.mixer_samples import Samples


class SumMix:
    """Q_tot = Σ_i q_i."""

    def __call__(self, values: Tensor) -> Tensor:
        return values.sum(-1)

    def advantages(self, chosen: Tensor, changes: Tensor, legal: Tensor) -> Tensor:
        """See `MonotonicMix.advantages`."""
        return changes.where(legal, -math.inf)


class VDNMixer(nn.Module):
    """Value decomposition (Sunehag et al., 2018): the sum, whatever the state."""

    def forward(self, state: Tensor) -> SumMix:
        return SumMix()


@dataclass(frozen=True)
class MonotonicMix:
    """Q_tot = |w2| · ELU(q |W1| + b1) + b2, for R states whose leading axes were `shape`."""

    w1: Tensor
    """[R,N,E]."""
    b1: Tensor
    """[R,E]."""
    w2: Tensor
    """[R,E]."""
    b2: Tensor
    """[R]."""
    shape: tuple[int, ...]

    def __call__(self, values: Tensor) -> Tensor:
        """Team values [...] from per-agent values [..., N]."""
        if on_kernels(values):
            totals = Total.apply(self._rows(values), self.w1, self.b1, self.w2)
        else:
            totals = (functional.elu(self._hidden(values)) * self.w2.abs()).sum(-1)
        return (totals + self.b2).view(self.shape)

    def advantages(self, chosen: Tensor, changes: Tensor, legal: Tensor) -> Tensor:
        """How Q_tot at `chosen` [..., N] moves when one agent's value moves by each of its `changes` [..., N, A].

        The result is [..., N, A], and −∞ where `legal` is false, whatever the change.
        """
        check_shapes((*chosen.shape, changes.shape[-1]), changes=changes, legal=legal)
        rows = (*self.w1.shape[:2], changes.shape[-1])
        hidden = self._hidden(chosen)
        compute = Advantages.apply if on_kernels(hidden) else _advantages
        return compute(hidden, changes.reshape(rows), self.w1, self.w2, legal.reshape(rows)).view_as(changes)

    def penalties(
        self, q: Tensor, actions: Tensor, legal: Tensor, valid: Tensor | None, temperature: Tensor | None
    ) -> Tensor | None:
        """Each step's CFCQL penalty [...], with all agents weighing the same; `None` on a device without the kernel."""
        if not on_kernels(q):
            return None
        rows = (*self.w1.shape[:2], q.shape[-1])
        counted = torch.ones(rows[0], dtype=torch.bool) if valid is None else valid.bool().reshape(-1)
        temperatures = q.new_full(counted.shape, 1 if temperature is None else temperature.item())
        fixed = self._rows(actions), legal.reshape(rows), counted, temperatures
        return Penalty.apply(q.reshape(rows), self.w1, self.b1, self.w2, *fixed).view(self.shape)

    def samples(self, values: Tensor) -> Tensor:
        """Team values [K, ...] for K sets of per-agent values [..., N, K]."""
        if not on_kernels(values):
            return one_by_one(self, values)
        check_shapes((*self.shape, self.w1.shape[1], values.shape[-1]), values=values)
        totals = Samples.apply(values.reshape(*self.w1.shape[:2], values.shape[-1]), self.w1, self.b1, self.w2)
        return (totals.T + self.b2).reshape(values.shape[-1], *self.shape)

    def _rows(self, values: Tensor) -> Tensor:
        check_shapes((*self.shape, self.w1.shape[1]), values=values)
        return values.reshape(self.w1.shape[:2])

    def _hidden(self, values: Tensor) -> Tensor:
        return (self._rows(values)[..., None] * self.w1.abs()).sum(1) + self.b1


class QMixer(nn.Module):
    """QMIX's mixer (Rashid et al., 2018): hypernetworks turn the state into a monotonic two-layer network.

    A state with values beyond ±1 is first squeezed towards that range.

    Args:
        n_agents: N.
        state_size: S.
        mixer_size: E, the width of the mixing layer.
        hypernet_size: The width of the hypernetworks that make its weights.
    """

    def __init__(self, n_agents: int, state_size: int, mixer_size: int = 32, hypernet_size: int = 64) -> None:
        super().__init__()
        self.w1 = _two_layers(state_size, hypernet_size, n_agents * mixer_size)
        self.b1 = Dense(state_size, mixer_size)
        self.w2 = _two_layers(state_size, hypernet_size, mixer_size)
        self.b2 = _two_layers(state_size, mixer_size, 1)

    def forward(self, state: Tensor) -> MonotonicMix:
        """The mixing function for states [..., S]."""
        rows = _tamed(state.reshape(-1, state.shape[-1]))
        w1, b1, w2, b2 = branches(rows, [self.w1, [self.b1], self.w2, self.b2])
        return MonotonicMix(w1.unflatten(1, (-1, b1.shape[1])), b1, w2, b2.squeeze(1), state.shape[:-1])


def _tamed(states: Tensor) -> Tensor:
    """States [R,S] with values beyond ±1 on a log scale, and then scaled to a root mean square of at most 1.

    Q_tot is a product of two functions of the state, so on large states its values would run away.
    """
    if on_kernels(states) and (not len(states) or max(map(abs, states.detach().aminmax())) <= 1):
        return states
    states = states.clamp(-1, 1) * (1 + states.abs().clamp(min=1).log())
    return states * states.square().mean(1, keepdim=True).clamp(min=1).rsqrt()


def _advantages(hidden: Tensor, changes: Tensor, w1: Tensor, w2: Tensor, legal: Tensor) -> Tensor:
    """The twin of the `Advantages` kernel."""
    moved = torch.addcmul(hidden[:, None, None], changes.where(legal, 0)[..., None], w1.abs()[:, :, None])
    gains = functional.elu(moved) - functional.elu(hidden)[:, None, None]
    return (gains * w2.abs()[:, None, None]).sum(-1).where(legal, -math.inf)


def _two_layers(inputs: int, hidden: int, outputs: int) -> Any:
    return nn.Sequential(Dense(inputs, hidden, relu=True), Dense(hidden, outputs))
