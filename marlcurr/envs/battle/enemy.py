"""The built-in enemy: how a unit on an attack-move order picks its targets."""

import math

import numpy as np

from marlcurr.core.jit import helper
from marlcurr.envs.battle.combat import can_affect, in_reach
from marlcurr.envs.battle.movement import squared_distance
from marlcurr.envs.battle.records import FAR, LOOPS_PER_SECOND, NOBODY, Record

_GRUDGE = 2 * LOOPS_PER_SECOND  # how long a hit is remembered


@helper
def choose_target(battle: Record, weapons: np.ndarray, units: np.ndarray, index: int) -> int:
    """Keep a target within reach, unless it leaves the unit alone while another foe within reach attacks it.

    Otherwise take the nearest foe in scan range, or else whoever has just hurt the unit or a friend near it.
    """
    unit = units[index]
    engaged = unit.target != NOBODY and in_reach(weapons, unit, units[unit.target])
    if unit.heal_rate > 0:
        keep = engaged and units[unit.target].hp < units[unit.target].max_hp
        return unit.target if keep else _neediest_friend(weapons, units, unit)
    if engaged:
        if _attacks(battle, units[unit.target], index):
            return unit.target
        attacker = _nearest_foe(battle, weapons, units, index, True)
        return unit.target if attacker == NOBODY else attacker
    nearest = _nearest_foe(battle, weapons, units, index, False)
    if nearest == NOBODY and unit.provoker != NOBODY and battle.loop - unit.provoked_at <= _GRUDGE:
        provoker = units[unit.provoker]
        if provoker.hp > 0 and can_affect(weapons, unit, provoker):
            return unit.provoker
    return nearest


@helper
def hangs_back(units: np.ndarray, unit: Record) -> bool:
    """Whether an unarmed unit stops marching because a foe is near."""
    if unit.heal_rate > 0:
        for foe in units:
            if foe.side != unit.side and foe.hp > 0 and squared_distance(unit, foe) <= unit.heal_scan_range**2:
                return True
    return False


@helper
def _neediest_friend(weapons: np.ndarray, units: np.ndarray, unit: Record) -> int:
    neediest, lowest = NOBODY, 1.0
    for index in range(len(units)):
        friend = units[index]
        if friend.side != unit.side or friend.hp <= 0 or not can_affect(weapons, unit, friend):
            continue
        reach = unit.heal_scan_range + unit.radius + friend.radius
        if friend.hp / friend.max_hp < lowest and squared_distance(unit, friend) <= reach * reach:
            neediest, lowest = index, friend.hp / friend.max_hp
    return neediest


@helper
def _nearest_foe(battle: Record, weapons: np.ndarray, units: np.ndarray, index: int, attacking: bool) -> int:
    """The nearest within scan range; or if `attacking`, the nearest within reach that attacks this unit."""
    unit, nearest, nearest_distance = units[index], NOBODY, math.inf
    for other in range(len(units)):
        foe = units[other]
        if foe.side != unit.side and foe.hp > 0 and (not attacking or _attacks(battle, foe, index)):
            weapon, distance = weapons[unit.kind, foe.kind, FAR], squared_distance(unit, foe)
            if distance < min(nearest_distance, (weapon.reach if attacking else weapon.scan_reach) ** 2):
                nearest, nearest_distance = other, distance
    return nearest


@helper
def _attacks(battle: Record, foe: Record, index: int) -> bool:
    return foe.victim == index and battle.loop - foe.struck_at <= _GRUDGE
