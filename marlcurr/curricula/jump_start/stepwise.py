"""Guidance on an environment that plays one episode at a time. Its three interfaces share all of this."""

import copy
import itertools
import statistics
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from marlcurr.core.errors import InputError
from marlcurr.core.functions import FunctionPolicy, Player
from marlcurr.core.policy import ArrayPolicy
from marlcurr.core.seeded import MAX_EPISODE_STEPS
from marlcurr.core.seeding import derive_seed
from marlcurr.core.spaces import action_for, checked_action, find_mask
from marlcurr.core.team import TeamEnv
from marlcurr.curricula.jump_start.team import TeamJumpStart
from marlcurr.curricula.jump_start.wrapper import ROLE, TRIAL_EPISODES, JumpStartWrapper
from marlcurr.envs.registry import as_team_env
from marlcurr.envs.zoo.shapes import read_spec

_SHARED = ("guiding", "p_guide", "schedule")
_TRIAL_STEPS = 2000  # measuring stops early on long episodes
_PATIENT_RETRIES = 3  # after these, each retry halves the horizon, which bounds the time that a reset takes


@dataclass(eq=False)
class GuidedHistory:
    """What one agent saw and did before the hand-over, oldest first: enough to warm up a recurrent network."""

    observations: list[Any] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GuidedHistory) and data_equivalence(_as_tuples(self), _as_tuples(other))


class StepwiseJumpStart(JumpStartWrapper):
    """A subclass resets its environment, plays the prior's moves, and calls `_passed` after every move."""

    _clock: int
    """Steps of this episode so far."""
    _over: bool
    replaying = False
    """Set while a resumed run plays an episode again, so that it gets the horizons that it had."""

    def _attach(self) -> None:
        if len(self.schedule.groups) > 1 and not self.show_guided:
            raise InputError("with a horizon for each agent, the learner acts beside the prior: pass show_guided=True")
        if isinstance(self.prior, ArrayPolicy):
            self.prior.check_fit(read_spec(self.env), ROLE)
        self._player: Player | None = None
        self._tossed: list[int] = []
        self._showing = self.show_guided
        self._begin({})

    def as_team_env(self, watched: bool) -> TeamJumpStart:
        """The batched form, with the same prior, schedule and switches. marlcurr's learners train on this."""
        return _Batched(self, as_team_env(self.env, watched or isinstance(self.prior, FunctionPolicy)))

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"tossed": self._tossed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._tossed = state["tossed"]

    def _team(self) -> list[Any]:
        """The agents that may play, in order. `None` stands for all of them if they are not known."""
        return getattr(self.env, "possible_agents", None) or [None]

    @abstractmethod
    def _reset_env(self, seed: int | None, options: dict | None) -> None: ...

    @abstractmethod
    def _prior_moves(self) -> None:
        """Execute the prior's choice for whoever is to act."""

    def _reset(self, seed: int | None, options: dict | None) -> None:
        """Start an episode. Unless guided steps are shown, also play them, so that it stands at the hand-over."""
        self._prepare(seed, options)
        team = self._team()
        if self.guiding and not (self.replaying and self._tossed):
            self._tossed = self._toss(len(team))
        horizons = dict(zip(team, self._tossed, strict=True)) if self.guiding else dict.fromkeys(team, 0)
        self._showing = self.show_guided
        if self._showing or not any(horizons.values()):
            self._begin(horizons)
            self._reset_env(seed, options)
            return
        horizon = max(horizons.values())
        for attempt in itertools.count(1):
            self._play_alone(horizon, seed, options)
            if not self._over or horizon == 0:
                break
            horizon = max(min(horizon, self._clock) - 1, 0) // (1 if attempt <= _PATIENT_RETRIES else 2)
        self._scored = True

    def _begin(self, horizons: dict[Any, int]) -> None:
        self._horizons, self._scored = horizons, any(horizons.values())
        self._clock, self._return, self._over = 0, 0.0, False
        self._history: dict[Any, GuidedHistory] | None = None
        self._player = None

    def _play_alone(self, steps: int, seed: int | None, options: dict | None, remember: bool = True) -> None:
        """Start an episode, and let the prior play up to this many steps of it."""
        self._begin({})
        self._reset_env(seed, options)
        self._history = defaultdict(GuidedHistory) if remember else None
        while self._clock < steps and not self._over:
            self._prior_moves()
        self._player = None

    def _passed(self, reward: float, over: bool, ticks: int = 1) -> None:
        """Note a move's team reward, whether it ended the episode, and whether it completed a step."""
        self._return += reward
        self._clock += ticks
        self._over = over
        if over:
            self._player = None
            if self._scored and self.guiding:
                self.schedule.observe(self._return)
            self._scored = False

    def _due(self, agents: list[Any]) -> list[Any]:
        """Those of `agents` for whom the prior acts in this shown step."""
        if not self.guiding:
            self._horizons, self._scored = {}, False
        return [agent for agent in agents if self._clock < self._horizons.get(agent, self._horizons.get(None, 0))]

    def _advise(self, observations: dict[Any, Any], infos: dict[Any, Any]) -> dict[Any, Any]:
        """The prior's checked action for each agent in `observations`."""
        if self._player is None:
            function: Any = self.prior.function if isinstance(self.prior, FunctionPolicy) else self.prior
            self._player = Player(function, ROLE)
            self._player.reset()
        chosen, actions = self._ask(self._player, observations, infos), {}
        for agent, seen in observations.items():
            action, mask = action_for(agent, chosen, ROLE), find_mask(seen, infos.get(agent))
            actions[agent] = checked_action(agent, self._space_of(agent), action, mask, ROLE)
            if self._history is not None:
                self._history[agent].observations.append(_snapshot(seen))
                self._history[agent].actions.append(_snapshot(actions[agent]))
        return actions

    def _ask(self, player: Player, observations: dict[Any, Any], infos: dict[Any, Any]) -> Any:
        return player(observations, infos)

    def _space_of(self, agent: Any) -> Any:
        return self.env.action_space(agent)

    def _handover_info(self, agent: Any) -> dict[str, Any]:
        """What an agent's first info says of the steps that it did not see."""
        if self._showing:
            return {}
        history = GuidedHistory() if self._history is None else self._history[agent]
        return {"guided_steps": self._clock, "guided_return": float(self._return), "guided_history": history}

    def _measure_prior(self, seed: int | None = None, options: dict | None = None) -> None:
        lengths: list[int] = []
        returns = []
        while len(lengths) < TRIAL_EPISODES and sum(lengths) < _TRIAL_STEPS:
            trial_seed = None if seed is None else derive_seed(seed, f"trial {len(lengths)}") % 2**31
            self._play_alone(MAX_EPISODE_STEPS, trial_seed, options, remember=False)
            if not self._over:
                raise InputError(f"the prior's episode had not ended after {MAX_EPISODE_STEPS:,} steps; give horizon=")
            lengths.append(self._clock)
            returns.append(self._return)
        self.schedule.calibrate(statistics.fmean(lengths), statistics.fmean(returns))


class _Batched(TeamJumpStart):
    """The team form of a wrapper. The user still holds that one, so its switches stay in charge."""

    def __init__(self, original: StepwiseJumpStart, env: TeamEnv) -> None:
        super().__init__(env, original.prior, seed=original._seed, schedule=original.schedule)
        self._original = original

    def __getattr__(self, name: str) -> Any:
        if name not in _SHARED:
            raise AttributeError(name)
        return getattr(self._original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _SHARED:
            super().__setattr__(name, value)
        elif hasattr(self, "_original"):
            setattr(self._original, name, value)


def with_note(info: dict[str, Any], guided: bool, action: Any) -> dict[str, Any]:
    """An agent's info after a shown step. If a wrapper further in replaced the action again, its word stands."""
    return info if info.get("guided") else {**info, "guided": guided, "action": action}


def _snapshot(value: Any) -> Any:
    """A copy, since environments may reuse their arrays."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return value if type(value) is int else copy.deepcopy(value)


def _as_tuples(history: GuidedHistory) -> tuple[tuple, tuple]:
    return tuple(history.observations), tuple(history.actions)
