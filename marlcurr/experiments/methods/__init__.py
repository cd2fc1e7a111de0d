"""The named methods, one module to a family. Nothing here imports a heavy library until a run is built."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

from marlcurr.core.errors import InputError, check_choice
from marlcurr.experiments.config import Family, RunSettings, Task, TrainConfig, as_json
from marlcurr.experiments.methods.table import FAMILIES
from marlcurr.experiments.settings import convert, fill, flag, types_of


def configure(env: str, **given: Any) -> TrainConfig:
    """A run's config: the settings given by name, and the method's defaults on this environment for the rest."""
    config, unused = resolve(env, given)
    if "prior" in unused:
        raise InputError(f"{config.method} takes no prior; leave out --prior, or use --method duce")
    if unused:
        raise InputError(f"{config.method} cannot use {', '.join(unused)} here; leave out {flag(unused[0])}")
    config.family.check(config)
    return config


def resolve(env: str, given: Mapping[str, Any]) -> tuple[TrainConfig, list[str]]:
    """The config without the given settings that its method would ignore, and their names. It is not yet checked."""
    for name in given:
        check_choice("setting", name, setting_types(), listed=False)
    own = _converted(given, types_of(RunSettings))
    task = Task(env, own.get("env_options", ()))
    family, method = _choose(task, own, given)
    groups = RunSettings, *family.groups.values()
    chosen = _converted(given, types_of(*groups)) | {"method": method}
    values = class_defaults(family) | family.defaults(method, task, chosen) | chosen
    values |= family.implied(method, task, values)
    ignored = {*family.ignored(method, values), *given.keys() - values.keys()}
    unused = [name for name, value in given.items() if name in ignored and value is not None]
    if unused:
        config, more = resolve(env, {name: given[name] for name in given if name not in unused} | {"method": method})
        return config, unused + more
    filled: tuple[Any, ...] = tuple(fill(group, values) for group in family.groups.values())
    return TrainConfig(**vars(fill(RunSettings, values)), env=env, family=family, groups=filled), []


def kept_settings(
    env: str, given: Mapping[str, Any], saved: Mapping[str, Any], dropped: Collection[str] = ()
) -> dict[str, Any]:
    """What a `saved` run had for its method's settings that are neither `given` nor `dropped`, where defaults differ.

    So a run goes on as it began, also in a release that has retuned its method.
    """
    config, _ = resolve(env, given)
    if saved.get("method") != config.method:
        return {}
    now, used = as_json(config.values()), config.flat().keys() | saved.keys()
    before = completed(config.family, saved)
    names = types_of(*config.family.groups.values()).keys() & used - {*given, *dropped}
    kept = {name: before[name] for name in sorted(names) if before[name] != now[name]}
    _, unused = resolve(env, {**given, **kept})
    return {name: value for name, value in kept.items() if name not in unused}


def method_names() -> dict[str, str]:
    """A line on each method, by name."""
    lines: dict[str, list[str]] = {}
    for family in reversed(FAMILIES):
        for name, line in family.methods.items():
            lines.setdefault(name, []).append(line)
    return {name: "; ".join(each) for name, each in lines.items()}


def setting_types() -> dict[str, Any]:
    """The type of every setting of any method, by name."""
    return types_of(RunSettings, *(group for family in FAMILIES for group in family.groups.values()))


def class_defaults(family: Family) -> dict[str, Any]:
    """A family's settings before any method or task has changed them."""
    return {name: value for group in (RunSettings, *family.groups.values()) for name, value in vars(group()).items()}


def completed(family: Family, saved: Mapping[str, Any]) -> dict[str, Any]:
    """A run's `saved` settings. One that a later release added had its default."""
    return as_json(class_defaults(family)) | dict(saved)


@functools.cache
def known_defaults() -> dict[str, list[Any]]:
    """Each setting's distinct `class_defaults` in any family, as JSON values."""
    known: dict[str, list[Any]] = {}
    for name, value in (item for family in FAMILIES for item in as_json(class_defaults(family)).items()):
        if value not in known.setdefault(name, []):
            known[name].append(value)
    return known


def _choose(task: Task, own: Mapping[str, Any], given: Mapping[str, Any]) -> tuple[Family, str]:
    if (method := own.get("method")) is None:
        offers = ((family, family.recommend(task, {**given, **own})) for family in FAMILIES)
        return next((family, method) for family, method in offers if method is not None)
    check_choice("method", method, method_names())
    # If none suits, the learner itself says what it needs.
    *others, last = (family for family in FAMILIES if method in family.methods)
    return next((family for family in others if family.suits(task)), last), method


def _converted(given: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    return {name: convert(name, value, kinds[name]) for name, value in given.items() if name in kinds}
