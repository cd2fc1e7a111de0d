"""Where each value lies in SMAC's observation, state and action vectors."""

from dataclasses import dataclass

NO_OP, STOP, NORTH, SOUTH, EAST, WEST, FIRST_ATTACK = range(7)
MOVES = ((0.0, 1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0))
"""The directions of `NORTH` to `WEST`."""

# The first values of another unit's block in an observation. Shields and type bits follow.
AVAILABLE, DISTANCE, DX, DY, HEALTH = range(5)
SIGHT_RANGE = 9.0
SHOOT_RANGE = 6.0


@dataclass(frozen=True)
class BattleLayout:
    """The blocks of an observation: four moves, then each enemy, each other ally, and the agent itself.

    Attributes:
        n_agents: Allied slots.
        n_enemies: Enemy slots.
        ally_shields: Whether allies' blocks have a value for shields.
        enemy_shields: The same for enemies.
        type_bits: The length of the one-hot unit type.
        healers: Per agent, whether its attack actions heal allies instead.
        reload_steps: Per agent, the whole steps between two of its attacks.
        hits_air: Per agent, whether it can attack a flyer.
        flying_bit: The type bit that marks an enemy as a flyer, or -1.
    """

    n_agents: int
    n_enemies: int
    ally_shields: bool
    enemy_shields: bool
    type_bits: int
    healers: tuple[bool, ...]
    reload_steps: tuple[int, ...]
    hits_air: tuple[bool, ...]
    flying_bit: int

    @property
    def enemy_width(self) -> int:
        return HEALTH + 1 + self.enemy_shields + self.type_bits

    @property
    def ally_width(self) -> int:
        return HEALTH + 1 + self.ally_shields + self.type_bits

    @property
    def enemies(self) -> slice:
        return slice(len(MOVES), len(MOVES) + self.n_enemies * self.enemy_width)

    @property
    def allies(self) -> slice:
        return slice(self.enemies.stop, self.enemies.stop + (self.n_agents - 1) * self.ally_width)

    @property
    def n_actions(self) -> int:
        return FIRST_ATTACK + self.n_enemies

    @property
    def obs_size(self) -> int:
        return self.allies.stop + self.ally_width - HEALTH

    @property
    def state_size(self) -> int:
        return self.n_agents * (self.ally_width - 1 + self.n_actions) + self.n_enemies * (self.enemy_width - 2)
