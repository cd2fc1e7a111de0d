"""SMAC's rules for an episode: how it starts, what actions order, what is rewarded, and when it ends."""

import numpy as np

from marlcurr.core.jit import helper, kernel
from marlcurr.envs.battle.chance import uniform
from marlcurr.envs.battle.engine import Arena, order_attack, order_move, order_stop, play
from marlcurr.envs.battle.layout import FIRST_ATTACK, MOVES, NORTH, STOP
from marlcurr.envs.battle.observe import target_slot
from marlcurr.envs.battle.records import LOOPS_PER_STEP, Record

KILL_REWARD = 10.0
WIN_REWARD = 200.0
_MOVE_DISTANCE = 2.0


@kernel
def step_battles(
    rules: np.ndarray,
    arena: Arena,
    rosters: np.ndarray,
    battles: np.ndarray,
    units: np.ndarray,
    actions: np.ndarray,
    seeds: np.ndarray,
    executed: np.ndarray,
    reward: np.ndarray,
    rewards: np.ndarray,
    first: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    won: np.ndarray,
) -> None:
    """Play one step in every copy, or restart it from its roster if it is given a seed."""
    rule = rules[0]
    for copy in range(len(battles)):
        battle, army = battles[copy], units[copy]
        if seeds[copy] >= 0:
            battle.random = seeds[copy]
            _restart(rule, battle, arena, rosters[copy], army)
            first[copy] = True
            continue
        for agent in range(rule.n_agents):
            if army[agent].hp > 0:
                executed[copy, agent] = actions[copy, agent]
                _give_order(rule, arena, army, army[agent], actions[copy, agent])
        play(battle, arena, army, np.int64(LOOPS_PER_STEP))
        allies_stand, enemies_stand = _stands(army[: rule.n_agents]), _stands(army[rule.n_agents :])
        won[copy] = allies_stand and not enemies_stand
        terminated[copy] = not (allies_stand and enemies_stand)
        truncated[copy] = not terminated[copy] and battle.loop // LOOPS_PER_STEP >= rule.episode_limit
        reward[copy] = (abs(_tally(battle, army[rule.n_agents :])) + WIN_REWARD * won[copy]) * rule.reward_scale
        for agent in range(rule.n_agents):
            if executed[copy, agent] >= STOP:
                rewards[copy, agent] = reward[copy]


@helper
def _restart(rule: Record, battle: Record, arena: Arena, roster: np.ndarray, units: np.ndarray) -> None:
    for index in range(rule.n_agents):
        units[index] = roster[index]
    # The game lists a group of enemies in a varying order. Sending each in turn to the front or the back of the
    # places still free gives the four orders, equally likely, that real 3m episodes show.
    front = back = rule.n_agents
    for index in range(rule.n_agents, len(units)):
        if front == back:
            front = back = index
            while back < len(units) and roster[back].group == roster[index].group:
                back += 1
        if uniform(battle) < 0.5:
            units[front] = roster[index]
            front += 1
        else:
            back -= 1
            units[back] = roster[index]
    battle.loop = 0
    play(battle, arena, units, np.int64(1))  # the enemy has marched for one loop when the agents first look
    _tally(battle, units[rule.n_agents :])


@helper
def _give_order(rule: Record, arena: Arena, units: np.ndarray, unit: Record, action: int) -> None:
    if action >= FIRST_ATTACK:
        order_attack(arena, units, unit, target_slot(rule, unit, action - FIRST_ATTACK))
    elif action >= NORTH:
        dx, dy = MOVES[action - NORTH]
        order_move(arena, units, unit, unit.x + dx * _MOVE_DISTANCE, unit.y + dy * _MOVE_DISTANCE)
    else:
        order_stop(arena, units, unit)


@helper
def _stands(side: np.ndarray) -> bool:
    """A side with only healers left has lost."""
    fighters = 0
    for unit in side:
        fighters += unit.hp > 0 and unit.heal_rate == 0
    return fighters > 0


@helper
def _tally(battle: Record, enemies: np.ndarray) -> float:
    """The enemy's net loss of hit points and shields since the last tally, plus the reward for each death."""
    health, alive = 0.0, 0
    for unit in enemies:
        if unit.hp > 0:
            health, alive = health + unit.hp + unit.shields, alive + 1
    loss = battle.enemy_health - health + KILL_REWARD * (battle.enemies_alive - alive)
    battle.enemy_health, battle.enemies_alive = health, alive
    return loss
