"""The records that the engine works on. Times are in game loops and distances in map cells."""

from typing import Any

import numpy as np

Record = Any
"""One element of a structured array, whose fields a kernel reads and writes as attributes."""

LOOPS_PER_SECOND = 16
LOOPS_PER_STEP = 8
NOBODY = -1

# Orders.
IDLE, MOVE, ATTACK, ATTACK_MOVE = range(4)
# What a unit did in the latest loop, which decides who gives way in a collision.
STANDING, WALKING, FIGHTING = range(3)
# Bodies may overlap each other, and walls, by this much.
OVERLAP = 1 / 16


def _record(reals: str, integers: str, *others: tuple[str, type]) -> np.dtype:
    fields = [(name, np.float64) for name in reals.split()] + [(name, np.int32) for name in integers.split()]
    return np.dtype([*others, *fields], align=True)


UNIT = _record(
    # Where it is, and what it has left. A slot with no hit points is empty.
    "x y hp shields energy cooldown "
    # Its body. Each unit carries its own numbers, so that an effect can change them for one unit.
    "radius wall_radius speed acceleration max_hp max_shields max_energy armor hp_regen energy_regen "
    "heal_range heal_scan_range heal_rate heal_cost cooldown_scale "
    # Its motion: the goal, the last safe place, the wished-for direction, and the way round an obstacle.
    "goal_x goal_y from_x from_y velocity_x velocity_y wish_x wish_y detour_x detour_y "
    # Its missile in flight.
    "missile_damage",
    "kind side flying biological type_bit group order target stance detour_side detour_loops "
    "weapon hits_left hit_at missile_target missile_at hurt_at provoker provoked_at victim struck_at",
)

WEAPON = _record(
    "damage reach scan_reach period missile_speed",  # reaches are between centres; 0 means that it cannot hit
    "damage_point hits hit_interval",
)
"""One kind's weapon against another kind. `weapons[attacker, target]` holds the `CLOSE` one and the `FAR` one."""
CLOSE, FAR = range(2)

BATTLE = _record("enemy_health", "loop enemies_alive", ("random", np.uint64))
"""One copy's clock, score and random stream. With its units, this is all of its state."""

RULES = _record("reward_scale", "n_agents episode_limit ally_shields enemy_shields type_bits")
"""What all copies share."""
