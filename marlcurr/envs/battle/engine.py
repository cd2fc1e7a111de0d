"""The game itself: units carry out their orders, loop by loop. It knows nothing of agents, rewards or observations."""

from typing import NamedTuple

import numpy as np

from marlcurr.core.jit import helper, kernel
from marlcurr.envs.battle.chance import uniform
from marlcurr.envs.battle.combat import can_affect, cancel_swing, engage, in_reach, land_missile, land_swing, regenerate
from marlcurr.envs.battle.enemy import choose_target, hangs_back
from marlcurr.envs.battle.movement import advance, find_neighbours, move_all
from marlcurr.envs.battle.records import ATTACK, ATTACK_MOVE, FIGHTING, IDLE, MOVE, NOBODY, STANDING, Record

_ARRIVED = 0.01  # distance from its goal at which a unit stops


class Arena(NamedTuple):
    """What all copies of a battle share."""

    weapons: np.ndarray
    """[kinds, kinds, 2] `WEAPON` records."""
    walkable: np.ndarray
    routes: np.ndarray
    pairs: np.ndarray
    """Working space for the pairs of units that may collide."""


@helper
def order_stop(arena: Arena, units: np.ndarray, unit: Record) -> None:
    """Stand still, and hold fire."""
    cancel_swing(arena.weapons, units, unit)
    unit.order, unit.target = IDLE, NOBODY


@helper
def order_move(arena: Arena, units: np.ndarray, unit: Record, x: float, y: float) -> None:
    """Walk to (x, y)."""
    order_stop(arena, units, unit)
    unit.order, unit.goal_x, unit.goal_y = MOVE, x, y


@helper
def order_attack(arena: Arena, units: np.ndarray, unit: Record, target: int) -> None:
    """Walk into range of a unit, and attack it or heal it. An order that cannot be carried out is ignored."""
    if target != unit.target and can_affect(arena.weapons, unit, units[target]):
        order_stop(arena, units, unit)
        unit.order, unit.target = ATTACK, target


@kernel
def play(battle: Record, arena: Arena, units: np.ndarray, loops: np.int64) -> None:
    """Run one copy for up to a step's worth of game loops."""
    pairs = arena.pairs[: find_neighbours(units, arena.pairs)]
    # Instant hits land in the order in which units act, so neither side may always go first.
    backwards = uniform(battle) < 0.5
    for _ in range(loops):
        battle.loop += 1
        for turn in range(len(units)):
            index = len(units) - 1 - turn if backwards else turn
            land_missile(battle, units, index)
            units[index].stance = STANDING
            if units[index].hp > 0:
                _act(battle, arena, units, index)
        move_all(arena.walkable, units, pairs)
    for unit in units:
        if unit.hp > 0:
            regenerate(battle, unit)


@helper
def _act(battle: Record, arena: Arena, units: np.ndarray, index: int) -> None:
    unit = units[index]
    unit.cooldown = unit.cooldown - 1 if unit.cooldown > 0 else 0.0
    if unit.target != NOBODY and units[unit.target].hp <= 0:
        cancel_swing(arena.weapons, units, unit)
        unit.target = NOBODY
    if unit.hits_left > 0:
        unit.stance = FIGHTING
    else:
        _follow_order(battle, arena, units, index)
    if unit.hits_left > 0 and battle.loop >= unit.hit_at:
        land_swing(battle, arena.weapons, units, index)


@helper
def _follow_order(battle: Record, arena: Arena, units: np.ndarray, index: int) -> None:
    unit = units[index]
    if unit.order == ATTACK_MOVE:
        unit.target = choose_target(battle, arena.weapons, units, index)
    x, y = unit.goal_x, unit.goal_y
    if unit.target != NOBODY:
        target = units[unit.target]
        if in_reach(arena.weapons, unit, target):
            unit.stance = FIGHTING
            engage(battle, arena.weapons, unit, target)
            return
        x, y = target.x, target.y
    elif not _marches(units, unit):
        return
    advance(arena.walkable, arena.routes, unit, x, y)


@helper
def _marches(units: np.ndarray, unit: Record) -> bool:
    """Whether a unit with no target walks on towards its goal."""
    if unit.order in (IDLE, ATTACK) or abs(unit.goal_x - unit.x) + abs(unit.goal_y - unit.y) < _ARRIVED:
        return False
    return unit.order == MOVE or not hangs_back(units, unit)
