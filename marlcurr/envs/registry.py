"""Environments by name, and the conversion of any kind to a team environment."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from pettingzoo import AECEnv, ParallelEnv

from marlcurr.core.errors import InputError, check_choice, check_integer
from marlcurr.core.files import AnyPath
from marlcurr.core.imports import import_object, is_import_name
from marlcurr.core.team import MAX_COPIES, TeamEnv
from marlcurr.envs.army.lineup import army_names
from marlcurr.envs.battle.catalogue import find_battle, map_names
from marlcurr.envs.battle.env import BattleEnv
from marlcurr.envs.battle.scenarios import SCENARIOS
from marlcurr.envs.kitchen.env import make_kitchen
from marlcurr.envs.kitchen.names import is_kitchen, kitchen_names
from marlcurr.envs.names import is_army, is_map_file
from marlcurr.envs.parallel_view import RENDER_MODES, ParallelView
from marlcurr.envs.robots.env import make_robots
from marlcurr.envs.robots.names import robot_names
from marlcurr.envs.starcraft.env import PREFIXES as GAME_PREFIXES
from marlcurr.envs.starcraft.env import StarCraftEnv
from marlcurr.envs.zoo.crew import Crew
from marlcurr.envs.zoo.env import PettingZooTeamEnv, from_factory

AnyEnv: TypeAlias = TeamEnv | ParallelEnv | AECEnv
_SIZED = {"spread": "marlcurr.envs.spread.env:SpreadEnv", "xor": "marlcurr.envs.xor:XorEnv"}


def env_names() -> list[str]:
    """The built-in environments."""
    battles = [f"battle/{name}" for name in (*map_names(), *SCENARIOS)]
    return [*battles, *army_names(), *kitchen_names(), *robot_names(), *_SIZED]


def make_env(name: AnyPath, **options: Any) -> ParallelEnv:
    """A PettingZoo environment: a built-in one such as `battle/3m`, a map file, or a factory's, `module:function`."""
    if is_import_name(name := str(name)):
        return _factory(name, options)()
    return ParallelView(_built_in(name, 1, options), options.get("render_mode"))


def make_vec_env(
    name_or_factory: AnyPath | Callable[..., Any],
    num_envs: int = 8,
    *,
    workers: bool = False,
    team_reward: str = "mean",
    **options: Any,
) -> TeamEnv:
    """A team environment.

    Args:
        name_or_factory: A name as for `make_env`, or a function that returns a new PettingZoo environment.
        num_envs: The number of copies.
        workers: Run each PettingZoo copy in a process of its own. That pays when a step takes a millisecond.
        team_reward: Whether the team gets the `"mean"` or the `"sum"` of PettingZoo's rewards.
        **options: Arguments for the factory.
    """
    check_integer("num_envs", num_envs, 1, MAX_COPIES)
    if isinstance(name_or_factory, os.PathLike):
        name_or_factory = os.fspath(name_or_factory)
    if isinstance(name_or_factory, str) and not is_import_name(name_or_factory):
        if workers or team_reward != "mean":
            raise InputError("workers and team_reward are for PettingZoo environments, not for built-in simulators")
        return _built_in(name_or_factory, num_envs, options)
    plain = {f"option {name}": value for name, value in options.items() if isinstance(value, str | int | float)}
    factory = _factory(name_or_factory, options)
    return from_factory(factory, num_envs, workers=workers, team_reward=team_reward, made_with=plain)


def as_team_env(env: AnyEnv, watched: bool = False) -> TeamEnv:
    """`env` itself, or a team environment that plays it as its one copy.

    A built-in simulator is replaced by its faster batched form, unless it may be `watched` by a user's function.
    """
    if isinstance(env, TeamEnv):
        return env
    if type(env) is ParallelView and not watched:
        return env.batched()
    if hasattr(type(env), "as_team_env"):  # a curriculum, which has a batched form of its own
        return env.as_team_env(watched)
    return PettingZooTeamEnv(Crew([env], "mean"), {"team_reward": "mean"})


def _built_in(name: str, num_envs: int, options: dict[str, Any]) -> TeamEnv:
    options = dict(options)
    if (mode := options.pop("render_mode", None)) is not None:  # a team environment draws whenever it is asked to
        check_choice("render_mode", mode, RENDER_MODES)
    if name in _SIZED:
        for option in options:
            check_choice("option", option, ("agents", "max_agents"))
        return import_object(_SIZED[name])(num_envs, **options)
    if name.startswith(GAME_PREFIXES):
        return StarCraftEnv(name, num_envs, options)
    if is_army(name):
        return import_object("marlcurr.envs.army.env:make_army")(name, num_envs, options)
    if name.startswith("mamujoco/"):
        return make_robots(name, num_envs, options)
    if is_kitchen(name):
        return make_kitchen(name, num_envs, options)
    if not is_map_file(name):
        check_choice("environment", name, env_names(), listed=False)
    return BattleEnv(*find_battle(name if Path(name).is_file() else name.removeprefix("battle/"), options), num_envs)


def _factory(source: str | Callable[..., Any], options: dict[str, Any]) -> Callable[[], Any]:
    factory = import_object(source) if isinstance(source, str) else source
    if not callable(factory):
        raise InputError(f"expected a name or a function that makes an environment, got {type(factory).__name__}")
    return functools.partial(_call_factory, factory, options)


def _call_factory(factory: Callable[..., Any], options: dict[str, Any]) -> Any:
    try:
        return factory(**options)
    except Exception as error:
        raise InputError(f"could not make the environment with options {options}: {error!r}") from error
