"""Who fights where, and the built-in battles by name."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from marlcurr.core.errors import InputError, check_choice, check_integer, check_number
from marlcurr.envs.army.forms import Technologies, data, recruits, technologies_of
from marlcurr.envs.battle.records import ALLY, ENEMY
from marlcurr.envs.names import ARMY_PREFIX

MAX_ARMY = 200
"""Units of one side."""
MAX_SECONDS = 500
_RACES = {"tvp": "protoss", "tvz": "zerg"}


@dataclass(frozen=True)
class Lineup:
    """A battle of Terran against Protoss or Zerg.

    Attributes:
        map: `flat`, `bush`, `corridor`, `corner`, `main` or `ramp`.
        allies: The number of each Terran unit.
        enemies: The same for the enemy.
        technologies: What the allies have researched.
        enemy_technologies: The same for the enemy.
        energy: Added to the energy that every caster of both sides starts with.
        seconds: The time limit, in game seconds.
        gas_weight: What a unit's gas counts for in the combat score, beside its minerals.
        time_weight: The same for its build time.
    """

    map: str
    allies: Mapping[str, int]
    enemies: Mapping[str, int]
    technologies: Collection[str] = ()
    enemy_technologies: Collection[str] = ()
    energy: float = 0
    seconds: float = MAX_SECONDS
    gas_weight: float = 1
    time_weight: float = 0

    def __post_init__(self) -> None:
        check_choice("map", self.map, data("maps"))
        _check_side("allies", ALLY, self.allies, self.technologies)
        _check_side("enemies", ENEMY, self.enemies, self.enemy_technologies)
        check_number("energy", self.energy, 0, 200)
        check_number("seconds", self.seconds, 1, 10 * MAX_SECONDS)
        check_number("gas_weight", self.gas_weight, 0, 1000)
        check_number("time_weight", self.time_weight, 0, 1000)

    @property
    def researched(self) -> Technologies:
        return frozenset(self.technologies), frozenset(self.enemy_technologies)

    def changes(self, original: "Lineup") -> dict[str, Any]:
        """The options that make this lineup out of another, as JSON values."""
        values = [{name: _plain(value) for name, value in vars(lineup).items()} for lineup in (self, original)]
        return {f"option {name}": value for name, value in values[0].items() if value != values[1][name]}

    def roll(self, side: int) -> list[str]:
        """A side's units, one by one, in the data file's order."""
        counts = (self.allies, self.enemies)[side]
        return [unit for unit in recruits(side) for _ in range(counts.get(unit, 0))]


def army_names() -> list[str]:
    """The built-in battles."""
    names = [f"{place}-{matchup}" for place in data("maps") for matchup in _RACES]
    return [ARMY_PREFIX + name for name in (*names, "skirmish")]


def find_lineup(name: str, **options: Any) -> Lineup:
    """A built-in battle. The options replace any of its attributes but the map."""
    check_choice("battle", name, army_names())
    for option in options:
        check_choice("option", option, [field.name for field in dataclasses.fields(Lineup)[1:]])
    place, _, matchup = name.removeprefix(ARMY_PREFIX).partition("-")
    armies = [data("armies")[army] for army in (("terran", _RACES[matchup]) if matchup else ("skirmishers", "raiders"))]
    allies, enemies = ({unit: count for unit, (count, _) in army.items()} for army in armies)
    ours, theirs = (tuple(dict.fromkeys(technology for _, technology in army.values())) for army in armies)
    return dataclasses.replace(Lineup(place if matchup else "flat", allies, enemies, ours, theirs), **options)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return sorted(set(value)) if isinstance(value, list | tuple | set | frozenset) else value


def _check_side(what: str, side: int, counts: object, technologies: object) -> None:
    if not isinstance(counts, Mapping):
        raise InputError(f"{what} must give each unit's number, as in {{{recruits(side)[0]!r}: 5}}, got {counts!r}")
    for unit, count in counts.items():
        check_choice(f"unit of the {what}:", unit, recruits(side))
        check_integer(f"the number of {unit} units", count, 0, MAX_ARMY)
    check_integer(f"the number of {what}", sum(counts.values()), 1, MAX_ARMY)
    if not isinstance(technologies, list | tuple | set | frozenset):
        raise InputError(f"the technologies of the {what} must be a list of names, got {technologies!r}")
    known = dict.fromkeys(technology for unit in recruits(side) for technology in technologies_of(unit))
    for technology in technologies:
        check_choice(f"technology of the {what}:", technology, known)
