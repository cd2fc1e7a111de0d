"""The columns of a row of metrics that plots and progress displays know. Any others are only logged."""

from collections.abc import Mapping
from typing import Any

from marlcurr.envs.names import is_army, is_battle

SCORES = {"win_rate": "win rate", "return": "return"}
CURRICULA = {"horizon": "guide horizon", "alpha": "offline loss weight α", "team_size": "team size"}
_OTHERS = {
    "combined_win_rate": "win rate, with the prior starting",
    "combined_return": "return, with the prior starting",
    "q_tot": "team value",
    "td_error": "TD error",
    "length": "episode length",
}
_SHORT = {"horizon": "horizon {:.3g}", "alpha": "α {:.2g}", "team_size": "team {:.3g}"}


def column_name(column: str) -> str:
    """A column's name on an axis."""
    return (SCORES | CURRICULA | _OTHERS).get(column, column)


def is_rate(column: str | None) -> bool:
    """Whether a column is a share of episodes won, as `win_rate` and `combined_win_rate` are."""
    return column is not None and column.endswith("win_rate")


def describe_score(metrics: Mapping[str, Any]) -> str:
    """A row's return, and its win rate if the task has wins."""
    wins = "" if metrics.get("win_rate") is None else f", {metrics['win_rate']:.0%} wins"
    return f"return {metrics['return']:.2f}{wins}"


def describe_progress(metrics: Mapping[str, Any]) -> str:
    """A row's score, and below it the curricula still at work. `size_threshold` is the return that a sampler awaits."""
    parts = [form.format(metrics[name]) for name, form in _SHORT.items() if metrics.get(name)]
    if metrics.get("size_threshold") is not None:
        parts.append(f"threshold {metrics['size_threshold']:.3g} not reached")
    return f"{describe_score(metrics)}\n{', '.join(parts)}".strip()


def title(task: str, *envs: str) -> str:
    """A task's name for a plot or a table, which says so if it or its environment is the battle simulator."""
    simulated = any(is_battle(name) or is_army(name) for name in (task, *envs))
    return f"{task} (simulator)" if simulated else task


def as_cell(value: Any) -> Any:
    """A value for a CSV file. A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
