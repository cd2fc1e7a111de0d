"""`marlcurr demo`."""

from dataclasses import dataclass
from pathlib import Path

from marlcurr.cli.arguments import parse


@dataclass(frozen=True)
class Demo:
    """Train with and without a prior, side by side, and plot both."""

    steps: int = 20_000
    """Environment steps for each."""
    seed: int = 0
    """The same seed gives the same result."""
    out: Path | None = None
    """The folder for both runs and the plot; by default a new one under runs."""


def main(words: list[str]) -> None:
    command = parse(Demo, "demo", words)
    from marlcurr.experiments.demo import run_demo

    run_demo(command.steps, command.seed, command.out)
