"""What an environment's name says of it. This module imports no heavy library."""

ARMY_PREFIX = "army/"


def is_map_file(name: str) -> bool:
    """Whether it is a user's map."""
    return name.lower().endswith(".toml")


def is_battle(name: str) -> bool:
    """Whether it is a SMAC-style battle in the simulator, built in or not."""
    return name.startswith("battle/") or is_map_file(name)


def is_army(name: str) -> bool:
    """Whether it is one of EvoCurr's battles."""
    return name.startswith(ARMY_PREFIX)
