"""The commands' arguments."""

import contextlib
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from marlcurr import __version__
from marlcurr.core.errors import InputError, check_choice
from marlcurr.experiments.config import TrainConfig, recommended


@dataclass(frozen=True)
class Demo:
    """Train with and without a prior, side by side, and plot both."""

    steps: int = 100_000
    """Environment steps for each."""
    seed: int = 0
    """The same seed gives the same result."""
    out: Path | None = None
    """The folder for both runs and the plot; by default a new one under runs."""


@dataclass(frozen=True)
class Evaluate:
    """Score a policy, without guidance."""

    policy: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="POLICY")]
    """A run folder, a policy file, a prior from `marlcurr list`, or a function as module:name."""
    env: str | None = None
    """The environment; by default the built-in one that a saved policy was trained on."""
    episodes: int = 100
    """Episodes to play."""
    seed: int = 0
    """The same seed gives the same episodes."""
    team_reward: str | None = None
    """The mean or the sum of PettingZoo's rewards; by default the run's, else the mean."""
    env_options: tuple[str, ...] = ()
    """Arguments for the factory, such as N=4 max_cycles=50; by default the run's."""


@dataclass(frozen=True)
class List:
    """Show the built-in environments, methods and priors."""


COMMANDS = {"demo": Demo, "train": TrainConfig, "evaluate": Evaluate, "list": List}
Command = Demo | TrainConfig | Evaluate | List


def parse(arguments: list[str]) -> Command:
    """The command that `arguments` describe. Asking for help prints it and exits."""
    if not arguments or arguments[0] in ("-h", "--help", "--version"):
        print(f"marlcurr {__version__}" if arguments == ["--version"] else _overview())
        raise SystemExit(0)
    name, *flags = arguments
    check_choice("command", name, COMMANDS)
    command = _parse(name, flags)
    if not isinstance(command, TrainConfig):
        return command
    # Now that the method and the environment are known, their settings become the defaults.
    task = command.env, command.method, command.prior
    alpha_steps = _parse(name, flags, default=recommended(*task)).guidance.alpha_steps
    return _parse(name, flags, default=recommended(*task, alpha_steps))


def _overview() -> str:
    lines = [f"  {name:10}{str(command.__doc__).splitlines()[0]}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: marlcurr COMMAND [--help]", "", "Curricula for cooperative multi-agent RL.", "", *lines])


def _parse(name: str, flags: list[str], **options: Any) -> Any:
    """tyro's result. Its complaints come as a framed panel, which this turns into one line."""
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(COMMANDS[name], args=flags, prog=f"marlcurr {name}", **options)
    except SystemExit as stop:
        if not stop.code:
            raise
        _, _, text = re.sub(r"\x1b\[[\d;]*m|[─-╿]", "", complaint.getvalue()).partition("\n")
        cause = re.split("Argument helptext|For full helptext", text)[0]
        raise InputError(re.sub(r"Error parsing (learner|guidance|TrainConfig):", "", cause)) from None
