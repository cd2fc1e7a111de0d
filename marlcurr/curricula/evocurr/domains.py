"""Task spaces by name."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from marlcurr.core.errors import InputError, check_choice
from marlcurr.core.imports import import_object, is_import_name
from marlcurr.curricula.evocurr.tasks import TaskSpace
from marlcurr.envs.kitchen.names import is_kitchen
from marlcurr.envs.names import is_army, is_battle


def make_space(name: str, /, *, learned: bool = False, **options: Any) -> TaskSpace:
    """A built-in task space such as `army/skirmish`, or the one that a user's `module:factory` returns.

    Args:
        name: The final task, or a map's or a kitchen's file.
        learned: For a battle, give the task space whose solver is a learner, not a script.
        **options: Arguments for the task space.
    """
    if not is_import_name(name):
        factory = import_object(f"marlcurr.curricula.evocurr.{_family(name, learned)}:make_space")
        return call_with(name, functools.partial(factory, name), options)
    found = import_object(name)
    space = call_with(name, found, options) if callable(found) else found
    if not isinstance(space, TaskSpace):
        raise InputError(f"{name} gives a {type(space).__name__}, not a TaskSpace")
    return space


def call_with(what: str, function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """`function(**options)`, with a clear error for an option that it lacks or needs."""
    signature = inspect.signature(function)
    if not any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        for option in options:
            check_choice(f"option of {what}", option, signature.parameters)
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InputError(f"could not make {what}: {error}") from None
    return function(**options)


def _family(name: str, learned: bool) -> str:
    """The module whose `make_space(name, **options)` knows this name."""
    if is_kitchen(name):
        return "kitchen"
    if is_battle(name):
        return "learned_battle" if learned else "battles"
    if is_army(name):
        return "battles"
    raise InputError(f"unknown task {name!r}; it must start with army/, battle/ or kitchen/, or be a module:factory")
