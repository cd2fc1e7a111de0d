"""Battles that are played by orders, on `army/` and `battle/` maps alike."""

from typing import Any

from marlcurr.core.errors import InputError, check_choice
from marlcurr.core.team import TeamEnv
from marlcurr.envs.army.agents import ArmyCommander
from marlcurr.envs.army.army_game import ArmyGame
from marlcurr.envs.army.commander import Game, Order
from marlcurr.envs.army.env import ArmyEnv
from marlcurr.envs.army.lineup import find_lineup
from marlcurr.envs.army.smac import SmacCommander, SmacGame
from marlcurr.envs.army.summary import Summary
from marlcurr.envs.army.view import COLUMNS
from marlcurr.envs.battle.catalogue import find_battle, map_names
from marlcurr.envs.battle.env import BattleEnv
from marlcurr.envs.battle.scenarios import SCENARIOS
from marlcurr.envs.names import is_army, is_map_file

__all__ = ["COLUMNS", "Game", "Order", "Summary", "commander", "open_battle", "open_game"]


def open_game(name: str, **options: Any) -> Game:
    """An `army/` or `battle/` task, or a map file, with the options of its environment."""
    return ArmyGame(find_lineup(name, **options)) if is_army(name) else SmacGame(open_battle(name, options))


def open_battle(name: str, options: dict[str, Any]) -> BattleEnv:
    """One copy of a `battle/` task or a map file."""
    if not is_map_file(name):
        check_choice("battle", name, [f"battle/{each}" for each in (*map_names(), *SCENARIOS)])
        name = name.removeprefix("battle/")
    return BattleEnv(*find_battle(name, options), 1)


def commander(env: TeamEnv, copy: int) -> ArmyCommander | SmacCommander:
    """What turns orders into one copy's actions. Call its `reset` whenever an episode starts."""
    if isinstance(env, ArmyEnv):
        return ArmyCommander(env, copy)
    if isinstance(env, BattleEnv):
        return SmacCommander(env, copy)
    raise InputError(f"a script plays the simulator's battle/ and army/ tasks, not {env.spec.name}")
