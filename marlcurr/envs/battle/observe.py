"""SMAC's legal actions, observations and state, written into arrays that start as zeros."""

import math

import numpy as np

from marlcurr.core.jit import helper, kernel
from marlcurr.envs.battle.layout import (
    AVAILABLE,
    DISTANCE,
    DX,
    DY,
    FIRST_ATTACK,
    HEALTH,
    MOVES,
    NO_OP,
    NORTH,
    SHOOT_RANGE,
    SIGHT_RANGE,
    STOP,
)
from marlcurr.envs.battle.movement import squared_distance
from marlcurr.envs.battle.records import Record

_MAP_CENTRE = 16.0
_POSITION_SCALE = 28.0


@kernel
def observe(
    rules: np.ndarray,
    walkable: np.ndarray,
    units: np.ndarray,
    first: np.ndarray,
    action: np.ndarray,
    obs: np.ndarray,
    state: np.ndarray,
    legal: np.ndarray,
    active: np.ndarray,
) -> None:
    """Fill `obs`, `state`, `legal` and `active` for every copy, from its `units` and the last `action`."""
    rule, n_actions = rules[0], legal.shape[2]
    for copy in range(len(units)):
        last_actions = _write_state(rule, units[copy], state[copy])
        for agent in range(rule.n_agents):
            if not first[copy]:
                state[copy, last_actions + agent * n_actions + action[copy, agent]] = 1
            active[copy, agent] = units[copy, agent].hp > 0
            if active[copy, agent]:
                _write_legal(rule, walkable, units[copy], agent, legal[copy, agent])
                _write_observation(rule, units[copy], agent, legal[copy, agent], obs[copy, agent])
            else:
                legal[copy, agent, NO_OP] = True


@helper
def target_slot(rule: Record, unit: Record, attack: int) -> int:
    """The unit that attack action number `attack` is aimed at: an enemy, or for a healer an ally."""
    return attack if unit.heal_rate > 0 else rule.n_agents + attack


@helper
def _write_legal(rule: Record, walkable: np.ndarray, units: np.ndarray, agent: int, legal: np.ndarray) -> None:
    unit = units[agent]
    legal[STOP] = True
    for move, (dx, dy) in enumerate(MOVES):
        legal[NORTH + move] = walkable[int(unit.x + dx), int(unit.y + dy)]
    healer = unit.heal_rate > 0
    for attack in range(rule.n_agents if healer else len(units) - rule.n_agents):
        target = units[target_slot(rule, unit, attack)]
        in_range = (target.hp > 0) & (squared_distance(unit, target) <= SHOOT_RANGE**2)
        legal[FIRST_ATTACK + attack] = in_range and not (healer and target.heal_rate > 0)


@helper
def _write_observation(rule: Record, units: np.ndarray, agent: int, legal: np.ndarray, obs: np.ndarray) -> None:
    unit = units[agent]
    for move in range(len(MOVES)):
        obs[move] = legal[NORTH + move]
    at = len(MOVES)
    for enemy in range(len(units) - rule.n_agents):
        at = _write_other(rule, unit, units[rule.n_agents + enemy], legal[FIRST_ATTACK + enemy], obs, at)
    for ally in range(rule.n_agents):
        if ally != agent:
            at = _write_other(rule, unit, units[ally], True, obs, at)
    obs[at] = unit.hp / unit.max_hp
    _write_shields_and_type(rule, unit, obs, at + 1)


@helper
def _write_other(rule: Record, unit: Record, other: Record, available: bool, obs: np.ndarray, at: int) -> int:
    distance = math.sqrt(squared_distance(unit, other))
    if other.hp > 0 and distance < SIGHT_RANGE:
        obs[at + AVAILABLE] = available
        obs[at + DISTANCE] = distance / SIGHT_RANGE
        obs[at + DX] = (other.x - unit.x) / SIGHT_RANGE
        obs[at + DY] = (other.y - unit.y) / SIGHT_RANGE
        obs[at + HEALTH] = other.hp / other.max_hp
        _write_shields_and_type(rule, other, obs, at + HEALTH + 1)
    return at + HEALTH + 1 + _shows_shields(rule, other) + rule.type_bits


@helper
def _write_state(rule: Record, units: np.ndarray, state: np.ndarray) -> int:
    """Write the units' rows, and return where the last actions begin."""
    at = 0
    for index in range(len(units)):
        unit = units[index]
        position = at + 1 + (index < rule.n_agents)
        if unit.hp > 0:
            state[at] = unit.hp / unit.max_hp
            if index < rule.n_agents:
                healer = unit.heal_rate > 0
                state[at + 1] = unit.energy / unit.max_energy if healer else max(unit.cooldown, 0) / unit.cooldown_scale
            state[position] = (unit.x - _MAP_CENTRE) / _POSITION_SCALE
            state[position + 1] = (unit.y - _MAP_CENTRE) / _POSITION_SCALE
            _write_shields_and_type(rule, unit, state, position + 2)
        at = position + 2 + _shows_shields(rule, unit) + rule.type_bits
    return at


@helper
def _write_shields_and_type(rule: Record, unit: Record, values: np.ndarray, at: int) -> None:
    if unit.max_shields > 0:
        values[at] = unit.shields / unit.max_shields
    if rule.type_bits > 0:
        values[at + _shows_shields(rule, unit) + unit.type_bit] = 1


@helper
def _shows_shields(rule: Record, unit: Record) -> int:
    return rule.enemy_shields if unit.side else rule.ally_shields
