"""A replay of whole episodes, whose memory follows the steps really stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from marlcurr.core.archive import Ragged
from marlcurr.core.episodes import Episode
from marlcurr.core.errors import InputError
from marlcurr.data.compression import compress, concatenate
from marlcurr.data.shelves import Shelves
from marlcurr.networks.packing import pack

_FEWEST_BATCHES = 8


@dataclass(frozen=True)
class Batch:
    """Episodes one after another, in R rows with no padding.

    An episode of L steps has L+1 rows. The last holds its final observation, and is not `valid`.
    """

    obs: np.ndarray
    """[R,N,O]."""
    state: np.ndarray
    """[R,S]."""
    legal: np.ndarray
    """[R,N,A]."""
    active: np.ndarray
    """[R,N]."""
    action: np.ndarray
    """[R,N]: the action taken at this row."""
    reward: np.ndarray
    """[R]: the reward that followed it."""
    first: np.ndarray
    """[R]: an episode starts here."""
    valid: np.ndarray
    """[R]: an action was taken here."""
    terminated: np.ndarray
    """[R]: the action ended the task."""
    truncated: np.ndarray
    """[R]: the episode has no later action, though the task went on."""
    guided: np.ndarray
    """[R,N]: a prior chose the action."""

    def inputs(self) -> Any:
        """What an `AgentNetwork` takes."""
        return pack(self.obs, self.action, self.active, self.first, self.legal.shape[-1])


class Stored(NamedTuple):
    """An episode, with an action and a reward for every row."""

    obs: np.ndarray
    state: np.ndarray
    legal: np.ndarray
    active: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    guided: np.ndarray

    @classmethod
    def of(cls, episode: Episode) -> Self:
        action, reward = np.zeros(episode.active.shape, np.int32), np.zeros(len(episode) + 1, np.float32)
        action[:-1], reward[:-1] = episode.action * episode.active[:-1], episode.reward
        seen, guided = (episode.obs, episode.state, episode.legal, episode.active), np.zeros(action.shape, bool)
        guided[:-1] = episode.guided
        return cls(*seen, action, reward, np.array([episode.terminated]), guided)


class EpisodeReplay:
    """The latest `capacity` episodes, stored without loss.

    Args:
        capacity: In episodes.
        obs_shape: The shape of one row of observations, agents included.
        state_shape: The shape of one state.

    Attributes:
        recency: Batches come from this latest share of all the episodes ever added, or from 8 batches' worth if more.
    """

    recency = 1.0

    def __init__(self, capacity: int, obs_shape: tuple[int, ...], state_shape: tuple[int, ...]) -> None:
        self.capacity, self._obs_shape, self._state_shape = capacity, obs_shape, state_shape
        self._episodes: list[Stored] = []
        self._added, self._shelves = 0, Shelves()

    def __len__(self) -> int:
        return len(self._episodes)

    def add(self, episode: Episode) -> None:
        """Store an episode, in place of the oldest once the replay is full."""
        self._put(self._shelved(Stored.of(episode)))

    def sample(
        self, count: int, generator: np.random.Generator, other: "EpisodeReplay | None" = None, other_count: int = 0
    ) -> Batch:
        """`count` different episodes, chosen uniformly, and after them `other_count` of another replay's.

        If the other has too few, it gives some several times.
        """
        if count > len(self):
            raise InputError(f"a batch takes {count:,} episodes, but the replay holds {len(self):,} so far")
        shares = [(self, count), (self if other is None else other, other_count)]
        return self._gather([(each, each._choose(n, generator)) for each, n in shares if n])

    def batch_of(self, episodes: Sequence[Episode]) -> Batch:
        """These episodes as a batch, in order. They are not stored."""
        return self._join([Stored.of(episode) for episode in episodes])

    def episodes(self) -> Iterator[Episode]:
        """What is stored, oldest first. The replay does not keep `won`, so that is false."""
        for index in range(self._added - len(self), self._added):
            rows = self._join([self._episodes[index % self.capacity]])
            seen = rows.obs, rows.state, rows.legal, rows.active
            done = rows.action[:-1], rows.guided[:-1], rows.reward[:-1]
            yield Episode(*seen, *done, terminated=bool(rows.terminated.any()), won=False)

    def expected_bytes(self) -> int:
        """The memory that it will take when full, if later episodes are like those so far."""
        stored = sum(part.nbytes for episode in self._episodes for part in episode)
        return stored * self.capacity // max(len(self), 1)

    def state_dict(self) -> dict[str, Any]:
        """The episodes, sharing their memory."""
        fields = {name: Ragged(getattr(episode, name) for episode in self._episodes) for name in Stored._fields}
        return fields | {"added": self._added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The reverse of `state_dict`. The earliest checkpoints do not say which steps were guided."""
        if "guided" not in state:
            state = state | {"guided": map(np.zeros_like, state["active"])}
        self._episodes = list(map(Stored, *(state[name] for name in Stored._fields)))
        self._added = state["added"]

    def _shelved(self, stored: Stored) -> Stored:
        """The episode as it is kept for long: compressed, and off the heap."""
        return Stored(*map(self._shelves.keep, (compress(stored.obs), compress(stored.state), *stored[2:])))

    def _put(self, stored: Stored) -> None:
        if len(self) < self.capacity:
            self._episodes.append(stored)
        else:
            self._episodes[self._added % self.capacity] = stored
        self._added += 1

    def _choose(self, count: int, generator: np.random.Generator) -> np.ndarray:
        if (latest := max(round(self.recency * self._added), _FEWEST_BATCHES * count)) < len(self):
            return (self._added - 1 - generator.choice(latest, count, replace=False)) % self.capacity
        return generator.choice(len(self), count, replace=count > len(self))

    def _gather(self, choices: Sequence[tuple[Any, np.ndarray]]) -> Batch:
        """The episodes at these places of these replays."""
        return self._join([replay._episodes[place] for replay, places in choices for place in places])

    def _join(self, chosen: Sequence[Stored]) -> Batch:
        obs, state, legal, active, action, reward, terminated, guided = zip(*chosen, strict=True)
        rows = [len(rewards) for rewards in reward]
        ends, over = np.cumsum(rows), np.concatenate(terminated)
        final, ended, cut = np.zeros((3, ends[-1]), bool)
        final[ends - 1], ended[ends - 2], cut[ends - 2] = True, over, ~over
        return Batch(
            obs=concatenate(obs, rows, self._obs_shape, images=len(self._obs_shape) > 2),
            state=concatenate(state, rows, self._state_shape, images=len(self._state_shape) > 1),
            legal=np.concatenate(legal),
            active=np.concatenate(active),
            action=np.concatenate(action, dtype=np.int64),
            reward=np.concatenate(reward),
            first=np.roll(final, 1),
            valid=~final,
            terminated=ended,
            truncated=cut,
            guided=np.concatenate(guided),
        )
