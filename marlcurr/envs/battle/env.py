"""Battles as a team environment."""

import numpy as np

from marlcurr.core.seeded import SeededEnv
from marlcurr.core.spec import TeamSpec
from marlcurr.core.team import Step
from marlcurr.envs.battle.engine import Arena
from marlcurr.envs.battle.episode import step_battles
from marlcurr.envs.battle.maps import BattleMap
from marlcurr.envs.battle.observe import observe
from marlcurr.envs.battle.records import BATTLE


class BattleEnv(SeededEnv):
    """`num_envs` copies of a map. A copy's episodes depend on the seed and its own actions alone.

    Attributes:
        rosters: [B, slots] `UNIT` records: what each copy's next episode starts from. A slot with no hit points
            stays empty, so teams can differ between copies and episodes while the arrays keep their shapes.
        units: [B, slots] `UNIT` records: the episodes under way.
        battles: [B] `BATTLE` records.
    """

    def __init__(self, battle_map: BattleMap, num_envs: int) -> None:
        layout = battle_map.layout
        agents = tuple(f"agent_{index}" for index in range(layout.n_agents))
        shapes = (layout.obs_size,), (layout.state_size,), layout.n_actions
        super().__init__(TeamSpec(f"battle/{battle_map.name}", agents, *shapes, layout=layout), num_envs)
        self.map = battle_map
        self.rosters = np.tile(battle_map.roster, (num_envs, 1))
        self.units = self.rosters.copy()
        self.battles = np.zeros(num_envs, BATTLE)
        pairs = np.zeros((len(battle_map.roster) ** 2 // 2 + 1, 2), np.int32)
        self._arena = Arena(battle_map.weapons, battle_map.walkable, battle_map.routes, pairs)

    @property
    def has_wins(self) -> bool:
        return True

    def spawn(self, num_envs: int) -> "BattleEnv":
        return BattleEnv(self.map, num_envs)

    def play(self, actions: np.ndarray, seeds: np.ndarray) -> Step:
        step, rules = Step.zeros(self.spec, self.num_envs), self.map.rules
        outcome = step.action, step.reward, step.rewards, step.first, step.terminated, step.truncated, step.won
        step_battles(rules, self._arena, self.rosters, self.battles, self.units, actions, seeds, *outcome)
        view = step.obs, step.state, step.legal, step.active
        observe(rules, self.map.walkable, self.units, step.first, step.action, *view)
        return step
