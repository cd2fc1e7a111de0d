"""One PettingZoo environment, read into one copy's rows of a `Step`."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import aec_to_parallel

from marlcurr.core.errors import InputError, check_choice
from marlcurr.core.spaces import AgentSpaces, flatten, is_image
from marlcurr.core.team import Step
from marlcurr.envs.zoo.shapes import read_spec
from marlcurr.envs.zoo.turns import OneTurnAtATime

WIN_FLAGS = ("won", "battle_won")


class Seat:
    """Plays one environment. Slots follow `possible_agents`, whatever the order of its dictionaries.

    With `show_guided`, it sees every guided step, whatever the wrappers' own setting.

    Attributes:
        spec: The environment's shapes.
        guides: The wrappers around it that let a prior act.
        has_wins: Whether its infos have shown a win flag yet.
    """

    def __init__(self, env: Any, team_reward: str, show_guided: bool = True) -> None:
        check_choice("team_reward", team_reward, ("mean", "sum"))
        if not isinstance(env, ParallelEnv | AECEnv):
            raise InputError(f"expected a PettingZoo environment or a team environment, got {type(env).__name__}")
        self.guides = [layer for layer in _layers(env) if hasattr(type(layer), "guide_settings")]
        self.env = _as_parallel(env)
        self.has_wins = False
        self._mean, self._show_guided = team_reward == "mean", show_guided
        self._live: list[Any] = []
        self._observations: dict[Any, Any] = {}
        self._infos: dict[Any, Any] = {}
        spec = read_spec(self.env)
        self.spec = dataclasses.replace(spec, state_shape=self._describe_state(spec.spaces, spec.obs_shape))
        self._slots = {agent: slot for slot, agent in enumerate(self.spec.agents)}

    def play(self, step: Step, copy: int, actions: list[Any], seed: int, guiding: bool) -> None:
        """Start an episode from `seed`, or if that is negative execute `actions` [N], and fill in the results."""
        if seed >= 0:
            self._reset(seed, guiding)
            step.first[copy] = True
            shown = self._live
        else:
            shown = self._step(step, copy, actions)
        self._write_observations(step, copy, shown)

    def dictionaries(self) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """The live agents' observations and infos, as the environment made them."""
        return live_views(self._live, self._observations, self._infos)

    def was_ended(self) -> bool:
        """Whether someone else has played this seat's episode to its end."""
        return bool(self._live) and not self.env.agents

    def _reset(self, seed: int, guiding: bool) -> None:
        with _switched(self.guides, self._show_guided, guiding):
            self._observations, self._infos = self.env.reset(seed=seed)
        self._live = list(self.env.agents)

    def _step(self, step: Step, copy: int, actions: list[Any]) -> list[Any]:
        """Returns the agents to show: those that play on, or at a time limit those that would have."""
        acted, slots, own = self._live, self._slots, self.spec.spaces
        chosen = {agent: own[slots[agent]].to_env(actions[slots[agent]]) for agent in acted}
        self._observations, rewards, terminations, truncations, self._infos = self.env.step(chosen)
        self._write_outcome(step, copy, actions, rewards)
        self._live = still_playing(self.env, terminations, truncations)
        if self._live:
            return self._live
        cut = [agent for agent in slots if truncations.get(agent) and not terminations.get(agent)]
        step.terminated[copy], step.truncated[copy] = not cut, bool(cut)
        infos = [info for info in self._infos.values() if isinstance(info, dict)]
        flags = [info[flag] for info in infos for flag in WIN_FLAGS if flag in info]
        self.has_wins, step.won[copy] = self.has_wins or bool(flags), any(flags)
        return [agent for agent in cut if agent in self._observations]

    def _write_outcome(self, step: Step, copy: int, actions: list[Any], rewards: dict[Any, float]) -> None:
        for agent in self._live:
            slot = self._slots[agent]
            step.action[copy, slot] = actions[slot]
            if self.guides and self._infos.get(agent, {}).get("guided"):
                self.spec.spaces[slot].write_action(self._infos[agent]["action"], step.action[copy], slot)
                step.guided[copy, slot] = True
        step.rewards[copy] = [rewards.get(agent, 0) for agent in self._slots]
        step.reward[copy] = mean_reward(rewards) if self._mean else sum(rewards.values())

    def _write_observations(self, step: Step, copy: int, agents: list[Any]) -> None:
        obs, legal, own = step.obs[copy], step.legal[copy], self.spec.spaces
        for agent in agents:
            if agent not in self._slots or agent not in self._observations:
                raise InputError(f"{agent} is in play, but is missing from possible_agents or from the observations")
            slot, seen = self._slots[agent], self._observations[agent]
            own[slot].write_observation(seen, obs[slot])
            own[slot].write_legal(seen, self._infos.get(agent), legal[slot])
            step.active[copy, slot] = True
        if self._has_state:
            step.state[copy] = self._state()
        elif obs.ndim == 2:
            step.state[copy] = obs.ravel() if self._unpadded is None else obs[self._unpadded]
        else:
            step.state[copy] = np.dstack(tuple(obs))

    def _state(self) -> np.ndarray:
        state, space = self.env.state(), self._state_space
        if space is not None:
            return state if is_image(space) else flatten(space, state)
        state = np.asarray(state)
        return state if state.dtype == np.uint8 and state.ndim == 3 else state.ravel()

    def _describe_state(self, own: Sequence[AgentSpaces], obs_shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of `state()`. Without one, the state is all agents' observations, side by side."""
        space = getattr(self.env, "state_space", None)
        self._state_space = space if isinstance(space, spaces.Space) else None
        self._reset(0, guiding=False)
        try:
            self._has_state = self.env.state() is not None and not self._state_repeats_observations()
        except NotImplementedError:
            self._has_state = False
        if self._has_state:
            return self._state().shape
        if len(obs_shape) > 1:
            return np.dstack([np.empty(obs_shape, bool)] * len(own)).shape
        used = np.array([np.arange(obs_shape[0]) < each.flat_size for each in own])
        self._unpadded = None if used.all() else used
        return (int(used.sum()),)

    def _state_repeats_observations(self) -> bool:
        """MPE defines its state as the joined observations, and would spend a third of a step making them again."""
        if not type(self.env.unwrapped).state.__module__.endswith("_mpe_utils.simple_env"):
            return False
        seen: list[Any] = [self._observations.get(agent) for agent in self.env.possible_agents]
        vectors = all(isinstance(each, np.ndarray) and each.ndim == 1 for each in seen)
        return vectors and np.array_equal(np.concatenate(seen), self.env.state())


def mean_reward(rewards: dict[Any, float]) -> float:
    """The default team reward: the mean over the agents that were given one."""
    return sum(rewards.values()) / len(rewards) if rewards else 0.0


def still_playing(env: Any, terminations: dict[Any, bool], truncations: dict[Any, bool]) -> list[Any]:
    """The agents that go on, also where an environment keeps finished ones in `agents`."""
    return [agent for agent in env.agents if not (terminations.get(agent) or truncations.get(agent))]


def live_views(live: list[Any], observations: dict[Any, Any], infos: dict[Any, Any]) -> tuple[dict, dict]:
    """The observations and infos of the `live` agents alone."""
    return {agent: observations[agent] for agent in live}, {agent: infos.get(agent, {}) for agent in live}


def _as_parallel(env: Any) -> Any:
    if isinstance(env, ParallelEnv):
        return env
    return aec_to_parallel(env) if getattr(env, "metadata", {}).get("is_parallelizable") else OneTurnAtATime(env)


def _layers(env: Any) -> Iterator[Any]:
    """An environment and those that it wraps."""
    while isinstance(env, ParallelEnv | AECEnv):
        yield env
        env = vars(env).get("env", vars(env).get("aec_env"))


@contextlib.contextmanager
def _switched(guides: list[Any], show: bool, guiding: bool) -> Iterator[None]:
    """Make the episode that starts within show its guided steps, or have none."""
    before = [(guide.show_guided, guide.guiding) for guide in guides]
    for guide in guides:
        guide.show_guided, guide.guiding = guide.show_guided or show, guide.guiding and guiding
    try:
        yield
    finally:
        for guide, switches in zip(guides, before, strict=True):
            guide.show_guided, guide.guiding = switches
