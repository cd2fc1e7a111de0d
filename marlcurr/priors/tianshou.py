"""Tianshou policies as priors. It needs the `tianshou` extra."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import torch

from marlcurr.core.errors import missing_extra
from marlcurr.core.policy import Actor, ArrayPolicy
from marlcurr.core.spaces import MASK
from marlcurr.core.team import Step
from marlcurr.envs.gymnasium_view import TeamAsOne

try:
    from tianshou.data import Batch
except ImportError as error:
    raise missing_extra("tianshou") from error


def tianshou_prior(policy: Any, env: Any) -> Any:
    """A Tianshou policy as a prior, without exploration noise. A recurrent one keeps its state.

    Args:
        policy: The policy. For agents trained apart, a `MultiAgentPolicy` or a dictionary of policies by agent.
        env: What it was trained on: a `TeamAsOne`, a Gymnasium environment, or a PettingZoo one that Tianshou saw
            through its `PettingZooEnv`.
    """
    if isinstance(env, TeamAsOne):
        return _WholeTeam(policy, env)
    return _Player(policy) if isinstance(env, gymnasium.Env) else _AgentByAgent(policy, env)


class _Player:
    """One policy with its recurrent state, on one observation at a time."""

    def __init__(self, policy: Any) -> None:
        self._policy, self._state = policy, None

    def reset(self) -> None:
        self._state = None

    @torch.no_grad()
    def __call__(self, observation: Any, info: Any) -> Any:
        result = self._policy(Batch([{"obs": observation, "info": {}}]), self._state)
        self._state = result.get("state", None)
        return self._policy.map_action(result.act)[0]


class _AgentByAgent:
    def __init__(self, policy: Any, env: Any) -> None:
        policies = getattr(policy, "policies", policy)
        self._spaces = {agent: env.action_space(agent) for agent in env.possible_agents}
        self._players = {
            agent: _Player(policies[agent] if isinstance(policies, Mapping) else policy) for agent in self._spaces
        }

    def reset(self) -> None:
        for player in self._players.values():
            player.reset()

    def __call__(self, observations: dict[Any, Any], infos: dict[Any, Any]) -> dict[Any, Any]:
        return {agent: self._players[agent](self._as_seen(agent, seen), {}) for agent, seen in observations.items()}

    def _as_seen(self, agent: Any, seen: Any) -> dict[str, Any]:
        """An observation in the form that Tianshou's `PettingZooEnv` gives it."""
        space = self._spaces[agent]
        if isinstance(seen, dict) and MASK in seen:
            return {"agent_id": agent, "obs": seen["observation"], "mask": np.asarray(seen[MASK], bool)}
        mask = {"mask": np.ones(space.n, bool)} if isinstance(space, gymnasium.spaces.Discrete) else {}
        return {"agent_id": agent, "obs": seen} | mask


class _WholeTeam(ArrayPolicy):
    def __init__(self, policy: Any, env: TeamAsOne) -> None:
        super().__init__(env.team)
        self._policy, self._coding = policy, env.coding

    def identity(self) -> str:
        return "a Tianshou policy"

    def _actor(self, num_envs: int) -> Actor:
        players = [_Player(self._policy) for _ in range(num_envs)]

        def act(step: Step, wanted: np.ndarray) -> np.ndarray:
            actions = np.zeros_like(step.action)
            for copy in wanted.nonzero()[0].tolist():
                if step.first[copy]:
                    players[copy].reset()
                actions[copy] = self._coding.team_action(players[copy](self._coding.observation(step, copy), {}))
            return actions

        return act
