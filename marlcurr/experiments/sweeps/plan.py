"""Which runs a sweep consists of."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from marlcurr.core.errors import InputError, check_choice, check_integer
from marlcurr.experiments.config import TrainConfig, as_json
from marlcurr.experiments.folder import MAY_CHANGE, identity
from marlcurr.experiments.methods import kept_settings, method_names, resolve, setting_types
from marlcurr.experiments.settings import convert, describe_settings, is_list

MAX_RUNS = 100_000
OWN_SETTINGS = {"seed": "give seeds", "method": "give methods", "resume": "it always resumes", "out": "give it once"}
"""The settings of a run that a sweep decides, and what to do in their place."""


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed.

    Attributes:
        task: The environment's name in plots and tables.
        name: The method's name there.
        varied: The settings of the grid that this method uses.
        given: Every setting that was chosen for it, `method` included, as JSON values.
        config: Its config, but for the seed and the folder.
        kept: Defaults of the release that began its runs, where today's differ.
    """

    task: str
    name: str
    varied: dict[str, Any]
    given: dict[str, Any]
    config: TrainConfig
    kept: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """Its name in a legend."""
        return f"{self.name} {describe_settings(self.varied)}".strip()

    @property
    def settings(self) -> dict[str, Any]:
        """What tells it from any other group, whatever either is called."""
        own = identity(self.config) | {name: value for name, value in self.varied.items() if name in MAY_CHANGE}
        return {name: value for name, value in own.items() if name != "seed"}

    def continuing(self, settings: Mapping[str, Any], chosen: list[str]) -> "Group":
        """The same group, with the defaults that were among its earlier `settings`."""
        kept = kept_settings(self.config.env, self.given, settings, chosen)
        return replace(self, config=resolve(self.config.env, self.given | kept)[0], kept=kept)


def plan_groups(envs: Any, methods: Any, settings: Mapping[str, Any], seeds: int = 1) -> list[Group]:
    """Every task with every method at every point of the grid. A method does without settings that it would ignore."""
    tasks, entries = _entries("envs", "env", envs), _entries("methods", "method", methods or {"": {"method": None}})
    shared = _grid(settings)
    grids = {
        (task, name): shared | _grid(own, "env") | _grid(more, "method")
        for task, own in tasks.items()
        for name, more in entries.items()
    }
    if (count := seeds * sum(math.prod(map(len, grid.values())) for grid in grids.values())) > MAX_RUNS:
        raise InputError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    groups: dict[tuple[str, str], Group] = {}
    for (task, name), grid in grids.items():
        for group in _points(task, convert("envs", tasks[task]["env"], str), name, entries[name]["method"], grid):
            if groups.setdefault((task, group.label), group).name != group.name:
                raise InputError(f"two methods would both be called {group.label!r}; rename one")
    _check_used("no run of this sweep", shared, list(groups.values()))
    for task, own in tasks.items():
        _check_used(f"no run on {task}", _grid(own, "env"), [each for each in groups.values() if each.task == task])
    for name, own in entries.items():
        _check_used(f"no run of {name}", _grid(own, "method"), [each for each in groups.values() if each.name == name])
    return list(groups.values())


def plan_seeds(seeds: Any) -> list[int]:
    """The seeds, checked."""
    values = [convert("seeds", seed, int) for seed in _listed("seeds", seeds)]
    for seed in values:
        check_integer("a seed", seed, 0)
    return _distinct("seeds", values)


def _points(task: str, env: str, name: str, method: str | None, grid: dict[str, list[Any]]) -> Iterator[Group]:
    for values in itertools.product(*grid.values()):
        given = dict(zip(grid, values, strict=True))
        config, unused = resolve(env, given | {"method": method})
        config.family.check(config)
        used = as_json({setting: value for setting, value in given.items() if setting not in unused})
        in_force = config.flat().keys() - config.family.ignored(config.method, config.values())
        varied = {setting: value for setting, value in used.items() if len(grid[setting]) > 1 and setting in in_force}
        yield Group(task, name or config.method, varied, used | {"method": config.method}, config)


def _entries(what: str, key: str, entries: Any) -> dict[str, dict[str, Any]]:
    """Names, or a table of names and their own settings, as the latter. `key` defaults to the name."""
    if not isinstance(entries, Mapping):
        entries = {name: {} for name in _distinct(what, [convert(what, name, str) for name in _listed(what, entries)])}
    for name, own in entries.items():
        if not (isinstance(name, str) and isinstance(own, Mapping)):
            raise InputError(f"{what} must be a list of names, or a table of settings for each name, but has {name!r}")
        if key == "method" and key not in own:
            check_choice("method", name, method_names())
    return {name: {key: name, **entries[name]} for name in _listed(what, list(entries))}


def _grid(settings: Mapping[str, Any], skip: str = "") -> dict[str, list[Any]]:
    """Each setting's values. One that is itself a list varies only if it is a list of lists."""
    grid, kinds = {}, setting_types()
    for name, values in settings.items():
        if name == skip:
            continue
        if name in OWN_SETTINGS:
            raise InputError(f"a sweep decides each run's {name}: {OWN_SETTINGS[name]}")
        check_choice("setting", name, kinds, listed=False)
        if is_list(kinds[name]) and not (values and _is_sequence(values) and all(map(_is_sequence, values))):
            values = [values]
        grid[name] = _distinct(name, [convert(name, value, kinds[name]) for value in _listed(name, values)])
    return grid


def _check_used(subject: str, grid: Mapping[str, Any], groups: list[Group]) -> None:
    if unused := [name for name in grid if not any(name in group.given for group in groups)]:
        raise InputError(f"{subject} can use {', '.join(unused)}; leave it out, or choose a method that can")


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _listed(name: str, values: Any) -> list[Any]:
    if not _is_sequence(values):
        return [values]
    if not 0 < len(values) <= MAX_RUNS:
        raise InputError(f"{name} must have from 1 to {MAX_RUNS:,} values, got {len(values):,}")
    return list(values)


def _distinct(name: str, values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise InputError(f"{name} has the same value twice: {', '.join(map(str, values))}")
    return values
