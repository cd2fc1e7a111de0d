"""CFCQL's penalty under QMIX's mixer, and its gradients, in one pass that computes each ELU once."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marlcurr.core.errors import InputError
from marlcurr.core.jit import helper, kernel
from marlcurr.networks.activations import ZERO, elu, exp, sign
from marlcurr.networks.arrays import array, zeros
from marlcurr.networks.mixer_kernels import USUAL_SIZE, advantages_work, by_rows, fill_hidden, through_hidden

_NEGLIGIBLE = np.float32(1e-9)  # an action this much less likely than the best is lost in float32's rounding


class Penalty(torch.autograd.Function):
    """The mean over a row's agents of logsumexp(advantages / temperature), [R]; 0 where the row is not valid."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, *fixed: Tensor) -> Tensor:
        """`fixed` is the `actions` [R,N], `legal` [R,N,A], `valid` [R], and the `temperature` [R]."""
        given, (agents, actions), size = [*map(array, (q, w1, b1, w2, *fixed))], q.shape[1:], w2.shape[1]
        if not 0 <= given[4].min(initial=0) <= given[4].max(initial=0) < actions:
            raise InputError(f"actions must be from 0 to {actions - 1}, also in steps that are not valid")
        penalties, gradients = zeros(len(q)), [zeros(*each.shape) for each in (q, w1, b1, w2)]
        scratch = (agents,), (3, size), (2, actions, size), (3, actions)
        by_rows(_penalty, advantages_work(given[0], size), [*given, penalties, *gradients], scratch)
        ctx.gradients = list(map(torch.from_numpy, gradients))
        return torch.from_numpy(penalties)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_penalties: Tensor) -> tuple[Tensor | None, ...]:
        scaled = [each * d_penalties.view(-1, *[1] * (each.ndim - 1)) for each in ctx.gradients]
        return *scaled, None, None, None, None


@kernel
def _penalty(*arrays: np.ndarray) -> None:
    size = arrays[2].shape[1]
    _fill(arrays, USUAL_SIZE) if size == USUAL_SIZE else _fill(arrays, size)


@helper
def _fill(arrays: tuple[np.ndarray, ...], size: int) -> None:
    q, w1, b1, w2, actions, legal, valid, temperature, penalties, d_q, d_w1, d_hidden, d_w2, chosen = arrays[:14]
    hidden, base, base_slope, moved, slopes = arrays[14][0], arrays[14][1], arrays[14][2], arrays[15][0], arrays[15][1]
    logits, powers, choices = arrays[16][0], arrays[16][1], arrays[16][2].view(np.int32)
    for row in range(len(q)):
        if not valid[row]:
            continue
        present = np.float32(_count_present(legal[row]))
        for agent in range(len(chosen)):
            chosen[agent] = q[row, agent, actions[row, agent]]
        fill_hidden(chosen, w1[row], b1[row], hidden, size)
        for unit in range(size):
            base[unit], base_slope[unit] = elu(hidden[unit])
        for agent in range(len(chosen)):
            count = _list_legal(legal[row, agent], choices)
            if count == 0:
                continue
            values, weights, taken = q[row, agent], w1[row, agent], actions[row, agent]
            for place in range(count):
                change, advantage = values[choices[place]] - chosen[agent], ZERO
                for unit in range(size):
                    moved[place, unit], slopes[place, unit] = elu(hidden[unit] + change * abs(weights[unit]))
                    advantage += abs(w2[row, unit]) * (moved[place, unit] - base[unit])
                logits[place] = advantage / temperature[row]
            soft_maximum, whole = _logsumexp(logits[:count], powers)
            penalties[row] += soft_maximum / present
            for place in range(count):
                if powers[place] < _NEGLIGIBLE or choices[place] == taken:
                    continue
                share = powers[place] / (whole * present * temperature[row])
                change, d_change = values[choices[place]] - chosen[agent], ZERO
                for unit in range(size):
                    d_output = share * abs(w2[row, unit])
                    d_inner = d_output * slopes[place, unit]
                    d_change += d_inner * abs(weights[unit])
                    d_hidden[row, unit] += d_inner - d_output * base_slope[unit]
                    d_w1[row, agent, unit] += d_inner * change * sign(weights[unit])
                    d_w2[row, unit] += share * (moved[place, unit] - base[unit]) * sign(w2[row, unit])
                d_q[row, agent, choices[place]] = d_change
                d_q[row, agent, taken] -= d_change
        for agent in range(len(chosen)):
            d_chosen = through_hidden(chosen[agent], w1[row, agent], d_hidden[row], d_w1[row, agent], size)
            d_q[row, agent, actions[row, agent]] += d_chosen


@helper
def _count_present(legal: np.ndarray) -> int:
    count = 0
    for agent in range(len(legal)):
        choices = 0
        for action in range(legal.shape[1]):
            choices += legal[agent, action]
        count += choices > 0
    return count


@helper
def _list_legal(legal: np.ndarray, choices: np.ndarray) -> int:
    count = 0
    for action in range(len(legal)):
        choices[count] = action
        count += legal[action]
    return count


@helper
def _logsumexp(logits: np.ndarray, powers: np.ndarray) -> tuple[np.float32, np.float32]:
    """That, and the sum of the `powers` exp(logit − largest)."""
    largest, whole = logits[0], ZERO
    for logit in logits:
        largest = max(largest, logit)
    for place in range(len(logits)):
        powers[place] = exp(logits[place] - largest)
        whole += powers[place]
    return largest + np.float32(math.log(whole)), whole
