"""Task spaces whose solutions are battle scripts, and the solver that searches a behaviour tree for them."""

from typing import Any

from marlcurr.curricula.evocurr.battles.army_space import ArmySpace
from marlcurr.curricula.evocurr.battles.smac_space import SmacSpace
from marlcurr.curricula.evocurr.battles.solver import TreeSolver
from marlcurr.envs.army.lineup import find_lineup
from marlcurr.envs.names import is_army

__all__ = ["ArmySpace", "SmacSpace", "TreeSolver", "make_space"]


def make_space(name: str, **options: Any) -> ArmySpace | SmacSpace:
    """For an `army/` or `battle/` task, or a map file, with the options of its environment."""
    return ArmySpace(name, find_lineup(name, **options)) if is_army(name) else SmacSpace(name, options)
