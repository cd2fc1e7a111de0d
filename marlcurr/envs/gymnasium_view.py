"""A team as one Gymnasium environment, for single-agent libraries such as Tianshou."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from marlcurr.core.errors import InputError
from marlcurr.core.spaces import MAX_ACTIONS
from marlcurr.core.spec import TeamSpec, box
from marlcurr.core.team import Step
from marlcurr.envs.zoo.finite import checked_finite
from marlcurr.envs.zoo.seat import Seat


class TeamAsOne(gymnasium.Env):
    """A PettingZoo team as one player: every step holds all agents' observations, and one team reward.

    An observation is a dictionary of `obs` [N,O], `active` [N] and `mask` [N,A], and an action is `MultiDiscrete`,
    one entry to an agent. An absent agent's only legal action is 0. With continuous actions there is no mask, and
    an action is a `Box` of [N,A]. A `JumpStartWrapper` inside works as it does in any outside loop.

    Args:
        env: A PettingZoo environment whose agents act together.
        joint: Number all combinations of actions as one `Discrete` space, with a `mask` to match, so that
            algorithms for a single discrete action run unchanged. That suits small teams only.
        team_reward: The `"mean"` or the `"sum"` of the agents' rewards.
    """

    def __init__(self, env: ParallelEnv | AECEnv, *, joint: bool = False, team_reward: str = "mean") -> None:
        self._seat = Seat(env, team_reward, show_guided=False)
        self.team: TeamSpec = self._seat.spec
        self.coding = TeamCoding(self.team, joint)
        self.observation_space, self.action_space = self.coding.observation_space, self.coding.action_space

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict[str, np.ndarray], dict]:
        super().reset(seed=seed)
        step = self._play([], int(self.np_random.integers(2**31)))
        info: dict[str, Any] = next(iter(self._seat.dictionaries()[1].values()), {})
        handover = {key: info[key] for key in ("guided_steps", "guided_return") if key in info}
        return self.coding.observation(step, 0), handover

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], float, bool, bool, dict]:
        step = self._play(self.coding.team_action(action).tolist(), -1)
        info = {"won": bool(step.won[0]), "guided": step.guided[0], "action": step.action[0]}
        ends = bool(step.terminated[0]), bool(step.truncated[0])
        return self.coding.observation(step, 0), float(step.reward[0]), *ends, info

    def close(self) -> None:
        self._seat.env.close()

    def _play(self, actions: list[Any], seed: int) -> Step:
        step = Step.zeros(self.team, 1)
        self._seat.play(step, 0, actions, seed, guiding=True)
        return checked_finite(step, self.team)


class TeamCoding:
    """The single player's spaces, and their translation to and from the team's arrays."""

    def __init__(self, spec: TeamSpec, joint: bool) -> None:
        if spec.turn_based:
            raise InputError(f"{spec.name} is strictly turn-taking, so its agents cannot act as one player")
        self._spec, self.joint = spec, joint
        self._sizes = [own.n_actions for own in spec.spaces]
        if joint and (spec.continuous or math.prod(self._sizes) > MAX_ACTIONS):
            raise InputError(f"joint=True needs at most {MAX_ACTIONS:,} discrete combinations; {spec.name} has more")
        parts: dict[str, Any] = {"obs": box(spec.obs_shape, spec.n_agents), "active": spaces.MultiBinary(spec.n_agents)}
        self.action_space: Any
        if spec.continuous:
            self.action_space = spaces.Box(_padded_bounds(spec, "low"), _padded_bounds(spec, "high"))
        elif joint:
            self.action_space = spaces.Discrete(math.prod(self._sizes))
            parts["mask"] = spaces.MultiBinary(math.prod(self._sizes))
        else:
            self.action_space = spaces.MultiDiscrete(self._sizes)
            parts["mask"] = spaces.MultiBinary([spec.n_agents, spec.n_actions])
        self.observation_space = spaces.Dict(parts)

    def observation(self, step: Step, copy: int) -> dict[str, np.ndarray]:
        """One copy's observation."""
        seen = {"obs": step.obs[copy], "active": step.active[copy].astype(np.int8)}
        if self._spec.continuous:
            return seen
        mask = step.legal[copy].astype(np.int8)
        mask[:, 0] |= ~mask.any(1)
        if self.joint:
            mask = math.prod(
                np.ix_(*(row[:size].astype(np.int64) for row, size in zip(mask, self._sizes, strict=True)))
            )
            mask = np.ravel(mask).astype(np.int8)
        return seen | {"mask": mask}

    def team_action(self, action: Any) -> np.ndarray:
        """The team's actions, [N] or [N,A], for the single player's action."""
        return np.array(np.unravel_index(action, self._sizes)) if self.joint else np.asarray(action)


def _padded_bounds(spec: TeamSpec, side: str) -> np.ndarray:
    bounds = np.full((spec.n_agents, spec.n_actions), -1 if side == "low" else 1, np.float32)
    for row, own in zip(bounds, spec.spaces, strict=True):
        row[: own.n_actions] = getattr(own.action_space, side).ravel()
    return bounds
