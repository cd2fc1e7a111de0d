"""Reading what a PettingZoo environment returns."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from marlcurr.core.errors import InputError

_NUMBERS = (float, int)


def reset_parallel(env: Any, seed: int | None, options: dict | None = None) -> tuple[dict, dict]:
    """A parallel environment's first observations and infos."""
    outcome = env.reset(seed=seed) if options is None else env.reset(seed=seed, options=options)
    if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], Mapping)):
        raise InputError("the environment's reset() must return (observations, infos), as PettingZoo requires")
    return outcome


def as_real(reward: Any) -> float:
    """A reward, which may have come as an array of one value."""
    if isinstance(reward, _NUMBERS):
        return reward
    if np.size(reward) != 1:
        raise InputError(f"an agent's reward must be one number, got {np.size(reward)}")
    return float(np.asarray(reward).item())


def mean_reward(rewards: dict[Any, Any], acted: Collection[Any]) -> float:
    """The default team reward: the mean over agents. A zero for one that did not act is no reward at all."""
    count = len(rewards)
    if count > len(acted):
        count = sum(agent in acted or as_real(reward) != 0 for agent, reward in rewards.items())
    return as_real(sum(rewards.values())) / max(count, 1)


def still_playing(env: Any, terminations: dict[Any, bool], truncations: dict[Any, bool]) -> list[Any]:
    """The agents that go on, also where an environment keeps finished ones in `agents`."""
    return [agent for agent in env.agents if not (terminations.get(agent) or truncations.get(agent))]


def live_views(live: list[Any], observations: dict[Any, Any], infos: dict[Any, Any]) -> tuple[dict, dict]:
    """The observations and infos of the `live` agents alone."""
    return {agent: observations[agent] for agent in live}, {agent: infos.get(agent, {}) for agent in live}
