"""The built-in enemy: how a unit on an attack-move order picks its targets."""

import math

import numpy as np

from marlcurr.core.jit import helper
from marlcurr.envs.battle.combat import can_affect, in_reach
from marlcurr.envs.battle.movement import squared_distance
from marlcurr.envs.battle.records import FAR, LOOPS_PER_SECOND, NOBODY, Record

_GRUDGE = 2 * LOOPS_PER_SECOND  # how long it pursues an attacker beyond its scan range


@helper
def choose_target(battle: Record, weapons: np.ndarray, units: np.ndarray, unit: Record) -> int:
    """Keep a target within reach; else take the nearest foe in scan range; else whoever hurt it or a near friend."""
    if unit.target != NOBODY and in_reach(weapons, unit, units[unit.target]):
        target = units[unit.target]
        if target.side != unit.side or target.hp < target.max_hp:
            return unit.target
    if unit.heal_rate > 0:
        return _neediest_friend(weapons, units, unit)
    nearest, nearest_distance = NOBODY, math.inf
    for index in range(len(units)):
        foe = units[index]
        if foe.side != unit.side and foe.hp > 0:
            distance = squared_distance(unit, foe)
            if distance < min(nearest_distance, weapons[unit.kind, foe.kind, FAR].scan_reach ** 2):
                nearest, nearest_distance = index, distance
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
