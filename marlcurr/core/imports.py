"""Objects that a user names as `module:attribute`."""

import pkgutil
import re
from typing import Any

from marlcurr.core.errors import InputError


def is_import_name(name: object) -> bool:
    """Whether `name` has the form `package.module:attribute`."""
    return isinstance(name, str) and re.fullmatch(r"[\w.]+:[\w.]+", name) is not None


def import_object(name: str) -> Any:
    """Import what the user named. Never call this with a name that came from a file."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"could not import {name}: {error}") from error
