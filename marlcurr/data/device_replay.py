"""A replay of episodes whose batches are gathered on a GPU."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marlcurr.core.episodes import Episode
from marlcurr.data.replay import Batch, EpisodeReplay, Stored
from marlcurr.data.ring import RowRing
from marlcurr.networks.arrays import padded_size, upload
from marlcurr.networks.grid import Grid, Sequences, lay_out

_UPLOAD_EPISODES = 128  # at a time, which bounds the host's memory
_GROWTH = 1.25


@dataclasses.dataclass(frozen=True)
class DeviceBatch(Batch):
    """A batch whose fields are tensors. It may end in rows of padding, in which everything is zero or false."""

    starts: Tensor
    longest: int
    """See `Sequences`."""

    def inputs(self) -> Grid:
        obs, action, active = map(torch.as_tensor, (self.obs, self.action, self.active))
        return lay_out(obs, action, Sequences(active, self.starts, self.longest), self.legal.shape[-1])


class DeviceReplay(EpisodeReplay):
    """Mirrors its rows in a ring on `device`, and draws the same episodes as an `EpisodeReplay` would.

    The host keeps the compressed episodes, so checkpoints are the same on every device. If the ring does not fit,
    batches are gathered there and sent over.

    Attributes:
        padded: Whether batches are padded to one of a few sizes, as CUDA graphs need.
    """

    def __init__(
        self, capacity: int, obs_shape: tuple[int, ...], state_shape: tuple[int, ...], device: torch.device
    ) -> None:
        super().__init__(capacity, obs_shape, state_shape)
        self.device, self.padded = device, False
        self._compressed = 0
        self._clear(0)

    def add(self, episode: Episode) -> None:
        self._put(Stored.of(episode))
        if self._added - self._compressed >= _UPLOAD_EPISODES:
            self.compress()

    def compress(self) -> None:
        """Compress the host's newest episodes. That waits for this call, so it can be done while the GPU works."""
        for place in self._places_since(self._compressed):
            self._episodes[place] = self._shelved(self._episodes[place])
        self._compressed = self._added

    def expected_bytes(self) -> int:
        self.compress()
        return super().expected_bytes()

    def state_dict(self) -> dict[str, Any]:
        self.compress()
        return super().state_dict()

    def batch_of(self, episodes: Sequence[Episode]) -> Batch:
        return self._send(super().batch_of(episodes))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._compressed = self._added
        self._clear(0)

    def _gather(self, choices: Sequence[tuple[Any, np.ndarray]]) -> Batch:
        if not all(replay._mirror() for replay, _ in choices):
            return self._send(super()._gather(choices))
        indices, lengths = map(list, zip(*(replay._locate(places) for replay, places in choices), strict=True))
        rings, counts = [replay._ring for replay, _ in choices], np.concatenate(lengths)
        indices[-1] = np.concatenate([indices[-1], np.full(self._padding(counts), rings[-1].room)])
        parts = list(map(RowRing.read, rings, indices))
        return self._batch(parts[0] if len(parts) == 1 else list(map(torch.cat, zip(*parts, strict=True))), counts)

    def _send(self, batch: Batch) -> Batch:
        counts = np.diff(np.flatnonzero(batch.first), append=len(batch.first))
        parts, padding = [upload(array, self.device) for array in vars(batch).values()], self._padding(counts)
        return self._batch([torch.cat([part, part.new_zeros(padding, *part.shape[1:])]) for part in parts], counts)

    def _padding(self, counts: np.ndarray) -> int:
        rows = int(counts.sum())
        return padded_size(rows) - rows if self.padded else 0

    def _batch(self, fields: Sequence[Any], counts: np.ndarray) -> Batch:
        starts = upload(np.concatenate([[0], counts.cumsum()]), self.device)
        return DeviceBatch(*fields, starts, padded_size(int(counts.max()), 2))  # type: ignore[call-arg]

    def _locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the ring has the rows of these episodes, and how many each has."""
        starts, counts = self._spans[places].T
        offsets = np.repeat(starts - (counts.cumsum() - counts), counts)
        return (offsets + np.arange(len(offsets))) % self._ring.room, counts

    def _places_since(self, added: int) -> np.ndarray:
        return np.arange(max(added, self._added - len(self)), self._added) % self.capacity

    def _clear(self, room: int) -> None:
        self._ring, self._mirrored = RowRing(room, self.device), 0
        self._spans = np.zeros((0, 2), np.int64)  # by place: the rows written before an episode, and its own

    def _mirror(self) -> bool:
        """Upload the episodes that came since the last batch, to a larger ring if need be, and say whether it fits."""
        if self._mirrored == self._added or not self._ring.fits:
            return self._ring.fits
        places, oldest = self._places_since(self._mirrored), (self._added - len(self)) % self.capacity
        if len(self._spans) < len(self):
            self._spans = np.resize(self._spans, (min(2 * len(self), self.capacity), 2))
        counts = np.array([len(self._episodes[place].reward) for place in places])
        ends = self._ring.written + counts.cumsum()
        self._spans[places] = np.stack([ends - counts, counts], 1)
        if (needed := ends[-1] - self._spans[oldest, 0]) > self._ring.room:
            self._clear(int(_GROWTH * needed))
            return self._mirror()
        for start in range(0, len(places), _UPLOAD_EPISODES):
            batch = self._join([self._episodes[place] for place in places[start : start + _UPLOAD_EPISODES]])
            self._ring.write(vars(batch).values())
            if not self._ring.fits:
                return False
        self._mirrored = self._added
        return True
