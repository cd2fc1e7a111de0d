"""Weapons, damage, healing and regeneration."""

import math

import numpy as np

from marlcurr.core.jit import helper
from marlcurr.envs.battle.chance import uniform
from marlcurr.envs.battle.movement import squared_distance
from marlcurr.envs.battle.records import CLOSE, FAR, LOOPS_PER_SECOND, LOOPS_PER_STEP, NOBODY, Record

_MINIMUM_DAMAGE = 0.5
_RANGE_SLOP = 1.0  # a swing that has begun still lands this far beyond its range
_EARLIEST, _LATEST = -1.0, 2.0  # loops added at random to each cooldown
_CALL_FOR_HELP_RADIUS = 4.0
_SHIELD_REGEN = 2 / LOOPS_PER_SECOND
_SHIELD_DELAY = 10 * LOOPS_PER_SECOND


@helper
def can_affect(weapons: np.ndarray, unit: Record, target: Record) -> bool:
    """Whether `unit` has a weapon for a foe, or healing for a friend."""
    if target.side == unit.side:
        return unit.heal_rate > 0 and target.biological != 0
    return weapons[unit.kind, target.kind, FAR].reach > 0


@helper
def in_reach(weapons: np.ndarray, unit: Record, target: Record) -> bool:
    """Whether `unit` can hit or heal `target` from where it stands."""
    if target.side == unit.side:
        reach = unit.heal_range + unit.radius + target.radius
    else:
        reach = weapons[unit.kind, target.kind, FAR].reach
    return squared_distance(unit, target) <= reach * reach


@helper
def engage(battle: Record, weapons: np.ndarray, unit: Record, target: Record) -> None:
    """Spend one loop on a target within reach: heal it, or begin a swing if the weapon is ready."""
    if target.side == unit.side:
        amount = min(unit.heal_rate, target.max_hp - target.hp, unit.energy / unit.heal_cost)
        target.hp += amount
        unit.energy = max(unit.energy - amount * unit.heal_cost, 0.0)
    elif unit.cooldown <= 0:
        close = squared_distance(unit, target) <= weapons[unit.kind, target.kind, CLOSE].reach ** 2
        unit.weapon = CLOSE if close else FAR
        weapon = weapons[unit.kind, target.kind, unit.weapon]
        # A cooldown that ran out within this loop carries its fraction over.
        unit.cooldown += weapon.period + _EARLIEST + (_LATEST - _EARLIEST) * uniform(battle)
        unit.hits_left, unit.hit_at = weapon.hits, battle.loop + weapon.damage_point


@helper
def land_swing(battle: Record, weapons: np.ndarray, units: np.ndarray, index: int) -> None:
    """Deal the next hit of a swing, or launch its missile."""
    unit = units[index]
    target = units[unit.target]
    weapon = weapons[unit.kind, target.kind, unit.weapon]
    distance = math.sqrt(squared_distance(unit, target))
    if distance > weapon.reach + _RANGE_SLOP:
        cancel_swing(weapons, units, unit)
        return
    unit.hits_left, unit.hit_at = unit.hits_left - 1, battle.loop + weapon.hit_interval
    if weapon.missile_speed > 0:
        unit.missile_target, unit.missile_damage = unit.target, weapon.damage
        unit.missile_at = battle.loop + 1 + int(distance / weapon.missile_speed)
    else:
        hurt(battle, units, index, unit.target, weapon.damage)


@helper
def cancel_swing(weapons: np.ndarray, units: np.ndarray, unit: Record) -> None:
    """Break off a swing. One that has not hit yet costs no cooldown."""
    if unit.hits_left > 0 and unit.hits_left == weapons[unit.kind, units[unit.target].kind, unit.weapon].hits:
        unit.cooldown = 0.0
    unit.hits_left = 0


@helper
def land_missile(battle: Record, units: np.ndarray, index: int) -> None:
    """Deliver a unit's missile if it is due, even if the unit has died since firing."""
    unit = units[index]
    if unit.missile_target != NOBODY and battle.loop >= unit.missile_at:
        hurt(battle, units, index, unit.missile_target, unit.missile_damage)
        unit.missile_target = NOBODY


@helper
def hurt(battle: Record, units: np.ndarray, attacker: int, victim: int, damage: float) -> None:
    """Shields absorb a hit first, and armour reduces the rest. The victim and its near friends note who did it."""
    unit = units[victim]
    if unit.hp <= 0:
        return
    absorbed = min(unit.shields, damage)
    unit.shields -= absorbed
    if damage > absorbed:
        unit.hp = max(unit.hp - max(damage - absorbed - unit.armor, _MINIMUM_DAMAGE), 0.0)
    unit.hurt_at = units[attacker].struck_at = battle.loop
    units[attacker].victim = victim
    for friend in units:
        if friend.side == unit.side and squared_distance(unit, friend) <= _CALL_FOR_HELP_RADIUS**2:
            friend.provoker, friend.provoked_at = attacker, battle.loop


@helper
def regenerate(battle: Record, unit: Record) -> None:
    """One step's worth of hit points, energy and shields."""
    unit.hp = min(unit.hp + unit.hp_regen * LOOPS_PER_STEP, unit.max_hp)
    unit.energy = min(unit.energy + unit.energy_regen * LOOPS_PER_STEP, unit.max_energy)
    calm_loops = min(battle.loop - unit.hurt_at - _SHIELD_DELAY, LOOPS_PER_STEP)
    if calm_loops > 0:
        unit.shields = min(unit.shields + _SHIELD_REGEN * calm_loops, unit.max_shields)
