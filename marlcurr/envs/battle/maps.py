"""Maps: who stands where, on which terrain."""

import functools
import math
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from marlcurr.envs.battle.episode import KILL_REWARD, WIN_REWARD
from marlcurr.envs.battle.layout import BattleLayout
from marlcurr.envs.battle.records import ATTACK_MOVE, LOOPS_PER_SECOND, LOOPS_PER_STEP, OVERLAP, RULES
from marlcurr.envs.battle.terrain import parse_terrain, plan_routes
from marlcurr.envs.battle.units import ALLY, DATA, ENEMY, Kind, load_kind, weapon_table

_FULL_RETURN = 20.0


@dataclass(frozen=True)
class BattleMap:
    """A map in the form that the engine uses."""

    name: str
    layout: BattleLayout
    rules: np.ndarray
    """One `RULES` record."""
    roster: np.ndarray
    """The `UNIT` records that an episode starts from: allies in agent order, then enemies."""
    weapons: np.ndarray
    walkable: np.ndarray
    routes: np.ndarray


def map_names() -> list[str]:
    """The built-in maps."""
    return sorted(path.stem for path in (DATA / "maps").glob("*.toml"))


@functools.cache
def load_map(name: str) -> BattleMap:
    """A built-in map."""
    return build_map(name, tomllib.loads((DATA / "maps" / f"{name}.toml").read_text("utf-8")))


def build_map(name: str, table: dict[str, Any]) -> BattleMap:
    """A map from the contents of its file."""
    walkable, routes = _load_terrain(table["terrain"])
    kinds: list[Kind] = []
    placed: list[np.ndarray] = []
    for side, army in ((ALLY, table["allies"]), (ENEMY, table["enemies"])):
        for group in army["groups"]:
            kind = load_kind(group["unit"], side)
            unit = kind.record()
            unit["kind"] = unit["group"] = len(kinds)
            unit["type_bit"] = army["type_bits"].index(kind.name) if "type_bits" in army else 0
            kinds.append(kind)
            for _ in range(group["count"]):
                placed.append(_place(unit, group["at"], placed, walkable))
    allies = sorted(
        (unit for unit in placed if unit["side"] == ALLY),
        key=lambda unit: (kinds[unit["kind"]].name, float(unit["x"]), float(unit["y"])),
    )
    enemies = _march(np.stack(placed[len(allies) :]), table["enemy_goal"])
    layout = _layout([kinds[unit["kind"]] for unit in allies], enemies, len(table["allies"].get("type_bits", [])))
    roster = np.array([*allies, *enemies], enemies.dtype)
    rules = _rules(layout, enemies, table["episode_limit"])
    return BattleMap(name, layout, rules, roster, weapon_table(kinds), walkable, routes)


@functools.cache
def _load_terrain(name: str) -> tuple[np.ndarray, np.ndarray]:
    walkable = parse_terrain((DATA / "terrains" / f"{name}.txt").read_text("utf-8"))
    return walkable, plan_routes(walkable)


def _place(template: np.ndarray, at: list[float], placed: list[np.ndarray], walkable: np.ndarray) -> np.ndarray:
    """A copy of `template` on the free spot nearest to `at`."""
    radius, margin = float(template["radius"]), float(template["wall_radius"])
    bodies = [(float(u["x"]), float(u["y"]), float(u["radius"])) for u in placed if u["flying"] == template["flying"]]
    for x, y in _lattice(at, 2 * radius - OVERLAP, walkable.shape[0]):
        on_ground = walkable[int(x - margin) : int(x + margin) + 1, int(y - margin) : int(y + margin) + 1].all()
        if on_ground and all(math.hypot(x - u, y - v) > radius + r - OVERLAP - 1e-9 for u, v, r in bodies):
            unit = template.copy()
            unit["x"], unit["y"] = x, y
            return unit
    raise AssertionError("the map has no room for its units")


def _lattice(centre: list[float], spacing: float, size: int) -> Iterator[tuple[float, float]]:
    for east, north in _spiral(size):
        x, y = centre[0] + east * spacing, centre[1] + north * spacing
        if 1 <= x < size - 1 and 1 <= y < size - 1:
            yield x, y


@functools.cache
def _spiral(size: int) -> list[tuple[int, int]]:
    """Grid offsets from the centre outwards. Ties go clockwise from east, as in real 3m episodes."""
    offsets = [(east, north) for east in range(-size, size + 1) for north in range(-size, size + 1)]
    return sorted(offsets, key=lambda at: (at[0] ** 2 + at[1] ** 2, math.atan2(-at[1], at[0]) % math.tau))


def _march(enemies: np.ndarray, goal: list[float]) -> np.ndarray:
    """Order the enemy to attack towards `goal`, in formation."""
    enemies["order"] = ATTACK_MOVE
    enemies["goal_x"] = goal[0] + enemies["x"] - enemies["x"].mean()
    enemies["goal_y"] = goal[1] + enemies["y"] - enemies["y"].mean()
    return enemies


def _layout(allies: list[Kind], enemies: np.ndarray, type_bits: int) -> BattleLayout:
    periods = [max((weapon.period for weapon in kind.weapons), default=0) for kind in allies]
    return BattleLayout(
        n_agents=len(allies),
        n_enemies=len(enemies),
        ally_shields=any(kind.shields > 0 for kind in allies),
        enemy_shields=bool(enemies["max_shields"].any()),
        type_bits=type_bits,
        healers=tuple(kind.heal.rate > 0 for kind in allies),
        reload_steps=tuple(int(period * LOOPS_PER_SECOND / LOOPS_PER_STEP) for period in periods),
        hits_air=tuple(any("air" in weapon.targets for weapon in kind.weapons) for kind in allies),
        flying_bit=int(enemies["type_bit"][enemies["flying"] > 0].max(initial=-1)),
    )


def _rules(layout: BattleLayout, enemies: np.ndarray, episode_limit: int) -> np.ndarray:
    rules = np.zeros(1, RULES)
    for name in ("n_agents", "ally_shields", "enemy_shields", "type_bits"):
        rules[name] = getattr(layout, name)
    rules["episode_limit"] = episode_limit
    rules["reward_scale"] = _FULL_RETURN / (WIN_REWARD + (KILL_REWARD + enemies["hp"] + enemies["shields"]).sum())
    return rules
