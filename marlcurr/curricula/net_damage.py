"""A battle's rewards without the pay for the enemy's regeneration, for training only."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from marlcurr.core.errors import InputError
from marlcurr.core.team import Step
from marlcurr.core.wrapper import TeamWrapper
from marlcurr.envs.battle.env import BattleEnv
from marlcurr.envs.registry import AnyEnv, as_team_env


class NetDamageWrapper(TeamWrapper):
    """While a learner trains, what the enemy regains counts against the team. Evaluations see the plain battle.

    SMAC pays for a step's gain in the enemy's health as if it were a loss, and SMACv2 ignores it. So a team can earn
    more by wounding the enemy and hiding than by fighting on. With sparse or signed rewards, nothing changes.

    Args:
        env: A simulated battle.
    """

    env: BattleEnv

    def __init__(self, env: AnyEnv) -> None:
        if not isinstance(team := as_team_env(env), BattleEnv):
            raise InputError(
                f"net damage is for a simulated battle with no other wrapper, which {team.spec.name} is not"
            )
        super().__init__(team)

    def reset(self, seed: int | None = None) -> Step:
        self.last = self.env.reset(seed)
        return self.last

    def step(self, actions: ArrayLike) -> Step:
        options, before, acting = self.env.options, self._enemy_worth(), self._latest().active
        self.last = step = self.env.step(actions)
        regained = np.where(step.first, 0, self._enemy_worth() - before).clip(0)
        if regained.any() and options.reward_only_positive and not options.reward_sparse:
            scale = options.reward_scale_rate / self.env.battles["max_reward"] if options.reward_scale else 1
            excess = regained * scale * (1 if self.env.map.smacv2 else 2)
            step.reward -= excess
            step.rewards -= excess[:, None] * acting
        return step

    def settings(self) -> dict[str, Any]:
        return self.env.settings() | {"net_damage": True}

    def state_dict(self) -> dict[str, Any]:
        return self.env.state_dict()

    def load_state_dict(self, state: dict[str, Any], watch: Any = None) -> None:
        self.env.load_state_dict(state, watch)
        self.last = self.env.last

    def _enemy_worth(self) -> np.ndarray:
        battles = self.env.battles
        return battles["enemy_health"] + self.env.options.reward_death_value * battles["enemies_alive"]
