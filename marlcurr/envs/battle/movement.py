"""Walking, flying and collisions. Ground units are discs: they push idle friends aside and go round everyone else."""

import math

import numpy as np

from marlcurr.core.jit import helper
from marlcurr.envs.battle.records import FIGHTING, LOOPS_PER_STEP, OVERLAP, STANDING, WALKING, Record
from marlcurr.envs.battle.terrain import keep_off_walls, waypoint

_LOOKAHEAD = 0.125  # a walker turns when this near to an obstacle
_DETOUR_MEMORY = 8  # loops for which it keeps to the side that it chose
_MAP_MARGIN = 2.0  # the border that flyers stay out of
# How readily a unit is displaced in a collision.
_FIRM, _WALKER, _YIELDING = 1e-3, 1.0, 8.0


@helper
def squared_distance(unit: Record, other: Record) -> float:
    """Between centres."""
    return (other.x - unit.x) ** 2 + (other.y - unit.y) ** 2


@helper
def advance(walkable: np.ndarray, routes: np.ndarray, unit: Record, x: float, y: float) -> None:
    """Move one loop's way towards (x, y)."""
    if not unit.flying:
        x, y = waypoint(walkable, routes, unit, x, y)
    distance = math.sqrt((x - unit.x) ** 2 + (y - unit.y) ** 2)
    if distance == 0:
        return
    unit.stance = WALKING
    unit.wish_x, unit.wish_y = (x - unit.x) / distance, (y - unit.y) / distance
    speed = min(unit.speed, distance)
    blocked = unit.detour_loops == _DETOUR_MEMORY
    unit.velocity_x, unit.velocity_y = _accelerate(
        unit, speed * (unit.detour_x if blocked else unit.wish_x), speed * (unit.detour_y if blocked else unit.wish_y)
    )


@helper
def find_neighbours(units: np.ndarray, pairs: np.ndarray) -> int:
    """List in `pairs` the ground units that could touch during the coming step. Returns their number."""
    count = 0
    for index in range(len(units)):
        unit = units[index]
        if unit.hp <= 0 or unit.flying:
            continue
        for other_index in range(index):
            other = units[other_index]
            reach = unit.radius + other.radius + (unit.speed + other.speed) * LOOPS_PER_STEP + _LOOKAHEAD
            pairs[count, 0], pairs[count, 1] = index, other_index
            count += (other.hp > 0) & (other.flying == 0) & (squared_distance(unit, other) < reach * reach)
    return count


@helper
def move_all(walkable: np.ndarray, units: np.ndarray, pairs: np.ndarray) -> None:
    """Apply this loop's velocities, then separate the bodies that overlap."""
    for unit in units:
        if unit.stance != WALKING:
            unit.velocity_x, unit.velocity_y = _accelerate(unit, 0.0, 0.0)
        unit.from_x, unit.from_y = unit.x, unit.y
        unit.x += unit.velocity_x
        unit.y += unit.velocity_y
        unit.detour_loops = max(unit.detour_loops - 1, 0)
    for pair in pairs:
        unit, other = units[pair[0]], units[pair[1]]
        near = unit.radius + other.radius + _LOOKAHEAD
        if squared_distance(unit, other) < near * near and unit.hp > 0 and other.hp > 0:
            _collide(units, pair[0], pair[1])
    for unit in units:
        if unit.flying:
            unit.x = min(max(unit.x, _MAP_MARGIN), walkable.shape[0] - _MAP_MARGIN)
            unit.y = min(max(unit.y, _MAP_MARGIN), walkable.shape[1] - _MAP_MARGIN)
        elif unit.x != unit.from_x or unit.y != unit.from_y:
            keep_off_walls(walkable, unit)


@helper
def _accelerate(unit: Record, wanted_x: float, wanted_y: float) -> tuple[float, float]:
    """The velocity nearest to the wanted one that a unit can reach in one loop. Only flyers have inertia."""
    if unit.flying:
        change_x, change_y = wanted_x - unit.velocity_x, wanted_y - unit.velocity_y
        change = math.sqrt(change_x**2 + change_y**2)
        if change > unit.acceleration:
            share = unit.acceleration / change
            return unit.velocity_x + share * change_x, unit.velocity_y + share * change_y
    return wanted_x, wanted_y


@helper
def _collide(units: np.ndarray, index: int, other_index: int) -> None:
    unit, other = units[index], units[other_index]
    distance = math.sqrt(squared_distance(unit, other))
    normal_x, normal_y = ((other.x - unit.x) / distance, (other.y - unit.y) / distance) if distance > 0 else (1.0, 0.0)
    if unit.target != other_index:
        _go_round(unit, other, normal_x, normal_y)
    if other.target != index:
        _go_round(other, unit, -normal_x, -normal_y)
    overlap = unit.radius + other.radius - OVERLAP - distance
    if overlap > 0:
        give, other_give = _give(unit, other), _give(other, unit)
        if give == other_give == _WALKER and unit.wish_x * other.wish_x + unit.wish_y * other.wish_y < 0:
            other_give = _YIELDING  # when two meet in real 3m episodes, the later agent shoves through
        push = overlap * give / (give + other_give)
        unit.x -= push * normal_x
        unit.y -= push * normal_y
        other.x += (overlap - push) * normal_x
        other.y += (overlap - push) * normal_y


@helper
def _give(unit: Record, other: Record) -> float:
    if unit.stance == WALKING:
        return _WALKER
    return _YIELDING if unit.stance == STANDING and unit.side == other.side else _FIRM


@helper
def _go_round(unit: Record, obstacle: Record, normal_x: float, normal_y: float) -> None:
    """Turn a walker along the edge of a body that will not make way. Of several, it takes the sharpest turn."""
    oncoming = obstacle.stance == WALKING and obstacle.wish_x * normal_x + obstacle.wish_y * normal_y < 0
    if unit.stance != WALKING or not (oncoming or obstacle.stance == FIGHTING or obstacle.side != unit.side):
        return
    in_the_way = unit.wish_x * normal_x + unit.wish_y * normal_y > 0
    if not (in_the_way or unit.velocity_x * normal_x + unit.velocity_y * normal_y > 0):
        return
    if unit.detour_loops == 0:
        unit.detour_side = 1 if normal_x * unit.wish_y - normal_y * unit.wish_x > 0 else -1  # head-on, keep right
    along_x, along_y = -normal_y * unit.detour_side, normal_x * unit.detour_side
    sharper = (along_x - unit.detour_x) * unit.wish_x + (along_y - unit.detour_y) * unit.wish_y < 0
    if unit.detour_loops < _DETOUR_MEMORY or sharper:
        unit.detour_x, unit.detour_y, unit.detour_loops = along_x, along_y, _DETOUR_MEMORY
