"""The parts of QMIX's mixer that would otherwise build [R,N,E] and [R,N,A,E] intermediates.

Both take the hypernetworks' raw outputs, and apply the absolute value themselves.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marlcurr.core.cores import call_together, shares
from marlcurr.core.jit import helper, kernel
from marlcurr.networks.activations import ZERO, elu, sign
from marlcurr.networks.arrays import array, empty, zeros

ELU_WORK = 32
"""The multiplications of a matrix product that take as long as one ELU."""
USUAL_SIZE = 32
"""Of the mixing layer. Loops that are compiled for it take two thirds of the time."""


def by_rows(function: Any, work: int, arrays: Sequence[np.ndarray], scratch: Sequence[tuple[int, ...]]) -> None:
    """Share a kernel's rows among cores. After its `arrays`, each call gets zeros of the `scratch` shapes."""
    parts = [slice(*part) for part in shares(len(arrays[0]), work)]
    call_together(function, ([each[part] for each in arrays] + [zeros(*shape) for shape in scratch] for part in parts))


class Total(torch.autograd.Function):
    """|w2| · ELU(q |W1| + b1), from values [R,N] to [R]."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
        ctx.save_for_backward(q, w1, b1, w2)
        totals = empty(len(q))
        _total(*map(array, (q, w1, b1, w2)), totals, empty(w2.shape[1]))
        return torch.from_numpy(totals)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_totals: Tensor) -> tuple[Tensor, ...]:
        gradients = [empty(*each.shape) for each in ctx.saved_tensors]
        _total_backward(*map(array, (*ctx.saved_tensors, d_totals)), *gradients)
        return tuple(map(torch.from_numpy, gradients))


class Advantages(torch.autograd.Function):
    """|w2| · (ELU(hidden + change · |W1[i]|) − ELU(hidden)) for each agent i and legal change, else −∞: [R,N,A]."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, changes: Tensor, w1: Tensor, w2: Tensor, legal: Tensor) -> Tensor:
        ctx.save_for_backward(hidden, changes, w1, w2, legal)
        advantages = empty(*changes.shape)
        advantages.fill(-np.inf)
        given = *map(array, (hidden, changes, w1, w2, legal)), advantages
        by_rows(_advantages, advantages_work(advantages, w2.shape[1]), given, [w2.shape[1:]])
        return torch.from_numpy(advantages)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_advantages: Tensor) -> tuple[Tensor | None, ...]:
        hidden, changes, w1, w2, legal = map(array, ctx.saved_tensors)
        gradients = zeros(*hidden.shape), zeros(*changes.shape), zeros(*w1.shape), zeros(*w2.shape)
        given = hidden, changes, w1, w2, legal, array(d_advantages), *gradients
        by_rows(_advantages_backward, advantages_work(changes, w2.shape[1]), given, [(2, w2.shape[1])])
        return *map(torch.from_numpy, gradients), None


def advantages_work(changes: np.ndarray, size: int) -> int:
    """The multiplications that take as long as these counterfactual values."""
    return ELU_WORK * changes.size * size // 4  # about a quarter of a battle's actions are legal


@helper
def fill_hidden(q: np.ndarray, w1: np.ndarray, b1: np.ndarray, hidden: np.ndarray, size: int) -> None:
    """q |W1| + b1, for one row."""
    for unit in range(size):
        hidden[unit] = b1[unit]
    for agent in range(len(q)):
        for unit in range(size):
            hidden[unit] += q[agent] * abs(w1[agent, unit])


@helper
def through_hidden(value: np.float32, w1: np.ndarray, d_hidden: np.ndarray, d_w1: np.ndarray, size: int) -> np.float32:
    """Its gradient by one agent's value. That by the agent's weights is added to `d_w1`."""
    total = ZERO
    for unit in range(size):
        total += d_hidden[unit] * abs(w1[unit])
        d_w1[unit] += d_hidden[unit] * value * sign(w1[unit])
    return total


@kernel
def _total(*arrays: np.ndarray) -> None:
    size = arrays[2].shape[1]
    _fill_totals(arrays, USUAL_SIZE) if size == USUAL_SIZE else _fill_totals(arrays, size)


@helper
def _fill_totals(arrays: tuple[np.ndarray, ...], size: int) -> None:
    q, w1, b1, w2, totals, hidden = arrays
    for row in range(len(q)):
        fill_hidden(q[row], w1[row], b1[row], hidden, size)
        total = ZERO
        for unit in range(size):
            total += abs(w2[row, unit]) * elu(hidden[unit])[0]
        totals[row] = total


@kernel
def _total_backward(*arrays: np.ndarray) -> None:
    size = arrays[2].shape[1]
    _fill_total_gradients(arrays, USUAL_SIZE) if size == USUAL_SIZE else _fill_total_gradients(arrays, size)


@helper
def _fill_total_gradients(arrays: tuple[np.ndarray, ...], size: int) -> None:
    q, w1, b1, w2, d_totals, d_q, d_w1, d_b1, d_w2 = arrays
    for row in range(len(q)):
        fill_hidden(q[row], w1[row], b1[row], d_b1[row], size)  # which then turns into its own gradient
        for unit in range(size):
            output, slope = elu(d_b1[row, unit])
            d_b1[row, unit] = d_totals[row] * abs(w2[row, unit]) * slope
            d_w2[row, unit] = d_totals[row] * output * sign(w2[row, unit])
        for agent in range(q.shape[1]):
            for unit in range(size):
                d_w1[row, agent, unit] = 0
            d_q[row, agent] = through_hidden(q[row, agent], w1[row, agent], d_b1[row], d_w1[row, agent], size)


@kernel
def _advantages(*arrays: np.ndarray) -> None:
    size = arrays[0].shape[1]
    _fill_advantages(arrays, USUAL_SIZE) if size == USUAL_SIZE else _fill_advantages(arrays, size)


@helper
def _fill_advantages(arrays: tuple[np.ndarray, ...], size: int) -> None:
    hidden, changes, w1, w2, legal, advantages, base = arrays
    for row in range(len(w1)):
        for unit in range(size):
            base[unit] = elu(hidden[row, unit])[0]
        for agent in range(w1.shape[1]):
            for action in range(legal.shape[2]):
                if legal[row, agent, action]:
                    change, total = changes[row, agent, action], ZERO
                    for unit in range(size):
                        moved = elu(hidden[row, unit] + change * abs(w1[row, agent, unit]))[0]
                        total += abs(w2[row, unit]) * (moved - base[unit])
                    advantages[row, agent, action] = total


@kernel
def _advantages_backward(*arrays: np.ndarray) -> None:
    size = arrays[0].shape[1]
    _fill_gradients(arrays, USUAL_SIZE) if size == USUAL_SIZE else _fill_gradients(arrays, size)


@helper
def _fill_gradients(arrays: tuple[np.ndarray, ...], size: int) -> None:
    hidden, changes, w1, w2, legal, d_advantages, d_hidden, d_changes, d_w1, d_w2, scratch = arrays
    moved, d_inner = scratch[0], scratch[1]
    for row in range(len(w1)):
        d_base = ZERO
        for agent in range(w1.shape[1]):
            for action in range(legal.shape[2]):
                if not legal[row, agent, action]:
                    continue
                change, incoming, total = changes[row, agent, action], d_advantages[row, agent, action], ZERO
                for unit in range(size):
                    moved[unit], slope = elu(hidden[row, unit] + change * abs(w1[row, agent, unit]))
                    d_inner[unit] = incoming * abs(w2[row, unit]) * slope
                    total += d_inner[unit] * abs(w1[row, agent, unit])
                for unit in range(size):
                    d_hidden[row, unit] += d_inner[unit]
                    d_w1[row, agent, unit] += d_inner[unit] * change
                    d_w2[row, unit] += incoming * moved[unit]
                d_changes[row, agent, action], d_base = total, d_base - incoming
            for unit in range(size):
                d_w1[row, agent, unit] *= sign(w1[row, agent, unit])
        for unit in range(size):
            base, slope = elu(hidden[row, unit])
            d_hidden[row, unit] += d_base * abs(w2[row, unit]) * slope
            d_w2[row, unit] = (d_w2[row, unit] + d_base * base) * sign(w2[row, unit])
