"""A turn-taking PettingZoo game behind the parallel interface, one turn to a step."""

from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils import BaseParallelWrapper


class OneTurnAtATime(BaseParallelWrapper):
    """`agents` is only the agent whose turn it is."""

    env: AECEnv

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        self.env.reset(seed=seed, options=options)
        return self._next_turn(), dict(self.env.infos)

    def step(self, actions: dict[Any, Any]) -> tuple[dict, dict, dict, dict, dict]:
        env = self.env
        env.step(actions[env.agent_selection])
        rewards, infos = dict(env.rewards), dict(env.infos)
        terminations, truncations = dict(env.terminations), dict(env.truncations)
        final = {agent: env.observe(agent) for agent in env.agents if truncations[agent]}
        return final | self._next_turn(), rewards, terminations, truncations, infos

    def _next_turn(self) -> dict[Any, Any]:
        dismiss_finished(self.env)
        self.agents = [self.env.agent_selection] if self.env.agents else []
        return {agent: self.env.observe(agent) for agent in self.agents}


def dismiss_finished(env: AECEnv) -> None:
    """Step each finished agent whose turn it is with `None`, as PettingZoo requires, until a live one is next."""
    while env.agents and (env.terminations[env.agent_selection] or env.truncations[env.agent_selection]):
        env.step(None)
