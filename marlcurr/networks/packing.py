"""Laying a batch of episodes out for the agent network, with no padding and no rows for absent agents.

A batch has R rows: each episode's observations, one episode after another. The rows of one episode in which an agent
is active are one sequence, so an agent that joins late starts with a fresh memory.
"""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from marlcurr.core.jit import helper, kernel
from marlcurr.networks.arrays import empty

NO_ACTION = -1


@dataclasses.dataclass(frozen=True)
class Packed:
    """The P rows of active agents, in the order that `networks.gru` describes."""

    inputs: Tensor
    """[P, O+A+N]: the observation, the one-hot last action and the one-hot agent."""
    slots: Tensor
    """[P]: each row's place among the batch's R·N slots."""
    sizes: np.ndarray
    """The number of sequences at each time step."""
    shape: tuple[int, int]
    """R and N."""
    images: Tensor | None = None
    """[P, height, width, channels], if agents see images. `inputs` then holds the one-hots alone."""

    def unpack(self, values: Tensor) -> Tensor:
        """[P, ...] to [R, N, ...], with zeros for absent agents."""
        spread = values.new_zeros(self.shape[0] * self.shape[1], *values.shape[1:])
        return spread.index_put_((self.slots,), values).unflatten(0, self.shape)


def pack(obs: np.ndarray, action: np.ndarray, active: np.ndarray, first: np.ndarray, n_actions: int) -> Packed:
    """Pack `obs` [R,N,O], given the `action` [R,N] taken at each row, `active` [R,N] and episodes' `first` [R] rows."""
    if obs.ndim > 3:
        packed = pack(np.empty((*active.shape, 0), np.float32), action, active, first, n_actions)
        return dataclasses.replace(packed, images=torch.from_numpy(obs).flatten(0, 1)[packed.slots])
    rows, agents, obs_size = obs.shape
    lengths = np.zeros(active.shape, np.int64)
    _measure_sequences(active, first, lengths)
    starts = np.flatnonzero(lengths)
    starts = starts[np.argsort(-lengths.flat[starts], kind="stable")]
    sizes = np.bincount(lengths.flat[starts])[:0:-1].cumsum()[::-1].copy()
    inputs, slots = empty(sizes.sum(), obs_size + n_actions + agents), np.empty(sizes.sum(), np.int64)
    _gather(obs, action, active, starts, sizes, inputs, slots)
    return Packed(torch.from_numpy(inputs), torch.from_numpy(slots), sizes, (rows, agents))


@helper
def write_input(obs: np.ndarray, last_action: int, agent: int, agents: int, row: np.ndarray) -> None:
    """One row of the network's input."""
    for index in range(len(obs)):
        row[index] = obs[index]
    one_hots = row[len(obs) :]
    for index in range(len(one_hots)):
        one_hots[index] = 0
    if last_action != NO_ACTION:
        one_hots[last_action] = 1
    one_hots[len(one_hots) - agents + agent] = 1


@kernel
def _measure_sequences(active: np.ndarray, first: np.ndarray, lengths: np.ndarray) -> None:
    """Write each sequence's length at the row where it starts."""
    for agent in range(active.shape[1]):
        start = 0
        for row in range(len(active)):
            if first[row] or lengths[start, agent] == 0:
                start = row
            lengths[start, agent] += active[row, agent]


@kernel
def _gather(
    obs: np.ndarray,
    action: np.ndarray,
    active: np.ndarray,
    cursors: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    slots: np.ndarray,
) -> None:
    """`cursors` start at each sequence's first slot, and move along it."""
    agents, packed = obs.shape[1], 0
    for time in range(len(sizes)):
        for sequence in range(sizes[time]):
            row, agent = divmod(cursors[sequence], agents)
            last_action = NO_ACTION
            if time:
                last_action, row = action[row, agent], row + 1
                while not active[row, agent]:
                    row += 1
            write_input(obs[row, agent], last_action, agent, agents, inputs[packed])
            slots[packed] = cursors[sequence] = row * agents + agent
            packed += 1
