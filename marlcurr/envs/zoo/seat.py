"""One PettingZoo environment, read into one copy's rows of a `Step`."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import aec_to_parallel

from marlcurr.core.errors import InputError, check_choice
from marlcurr.core.spaces import MASK
from marlcurr.core.team import Step
from marlcurr.envs.zoo.shapes import read_spec
from marlcurr.envs.zoo.state import StateSource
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
        self._reset(0, guiding=False)
        self._state = StateSource(self.env, spec, self._observations)
        self.spec = dataclasses.replace(spec, state_shape=self._state.shape)
        self._team, self._slots = list(spec.agents), {agent: slot for slot, agent in enumerate(spec.agents)}
        # Most teams are alike, and need no translation. A whole one of those is read in a few array operations.
        self._uniform = all(own.fills(spec.obs_shape, spec.n_actions) for own in spec.spaces)

    def play(self, step: Step, copy: int, actions: list[Any], seed: int, guiding: bool) -> None:
        """Start an episode from `seed`, or if that is negative execute `actions` [N], and fill in the results."""
        if seed >= 0:
            self._reset(seed, guiding)
            step.first[copy] = True
            shown = self._live
        else:
            shown = self._step(step, copy, actions)
        obs = step.obs[copy]
        if self._uniform and shown == self._team and self._write_whole_team(obs):
            step.legal[copy] = step.active[copy] = True
        else:
            self._write_each(shown, obs, step.legal[copy], step.active[copy])
        step.state[copy] = self._state.read(obs)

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
        chosen = self._translate(actions, step.action, copy)
        self._observations, rewards, terminations, truncations, self._infos = self.env.step(chosen)
        if self.guides:
            self._write_guided(step.action[copy], step.guided[copy])
        step.rewards[copy] = [rewards.get(agent, 0) for agent in self._team]
        step.reward[copy] = mean_reward(rewards) if self._mean else sum(rewards.values())
        self._live = still_playing(self.env, terminations, truncations)
        if self._live:
            return self._live
        cut = [agent for agent in self._team if truncations.get(agent) and not terminations.get(agent)]
        step.terminated[copy], step.truncated[copy] = not cut, bool(cut)
        infos = [info for info in self._infos.values() if isinstance(info, dict)]
        flags = [info[flag] for info in infos for flag in WIN_FLAGS if flag in info]
        self.has_wins, step.won[copy] = self.has_wins or bool(flags), any(flags)
        return [agent for agent in cut if agent in self._observations]

    def _translate(self, actions: list[Any], executed: np.ndarray, copy: int) -> dict[Any, Any]:
        """The live agents' actions in the environment's form. They are also noted in `executed`."""
        if self._uniform and self._live == self._team:
            executed[copy] = actions
            return dict(zip(self._team, actions, strict=True))
        chosen = {}
        for agent in self._live:
            slot = self._slots[agent]
            executed[copy, slot], chosen[agent] = actions[slot], self.spec.spaces[slot].to_env(actions[slot])
        return chosen

    def _write_guided(self, executed: np.ndarray, guided: np.ndarray) -> None:
        for agent in self._live:
            if self._infos.get(agent, {}).get("guided"):
                slot = self._slots[agent]
                self.spec.spaces[slot].write_action(self._infos[agent]["action"], executed, slot)
                guided[slot] = True

    def _write_whole_team(self, obs: np.ndarray) -> bool:
        """Copy the observations as they are. Says whether that is all: they fit, and no info has a mask."""
        for slot, agent in enumerate(self._team):
            seen = self._observations.get(agent)
            if getattr(seen, "shape", None) != self.spec.obs_shape or MASK in (self._infos.get(agent) or ()):
                return False
            obs[slot] = seen
        return True

    def _write_each(self, agents: list[Any], obs: np.ndarray, legal: np.ndarray, active: np.ndarray) -> None:
        for agent in agents:
            if agent not in self._slots or agent not in self._observations:
                raise InputError(f"{agent} is in play, but is missing from possible_agents or from the observations")
            slot, seen = self._slots[agent], self._observations[agent]
            self.spec.spaces[slot].write_observation(seen, obs[slot])
            self.spec.spaces[slot].write_legal(seen, self._infos.get(agent), legal[slot])
            active[slot] = True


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
