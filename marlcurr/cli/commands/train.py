"""`marlcurr train`."""

import dataclasses
import sys
from typing import Annotated, Any

import tyro

from marlcurr.cli.arguments import parse, parse_settings, split_help
from marlcurr.core.errors import InputError
from marlcurr.experiments.columns import describe_score
from marlcurr.experiments.config import RunSettings, TrainConfig
from marlcurr.experiments.methods import configure, kept_settings, resolve, setting_types
from marlcurr.experiments.methods.learned_prior import is_learned
from marlcurr.experiments.settings import fill

_ENV = "A name from `marlcurr list`, or a PettingZoo factory as module:function."
_HELP = """Train a team, and write a run folder.

The flags and defaults below are those of {}. For another's, add --help to its command, as in
`marlcurr train spread --method mappo --help`. The run's config.json has the settings in force."""


def main(words: list[str]) -> None:
    words, wants_help = split_help(words)
    envs, given = parse_settings(words, setting_types())
    if wants_help:
        _show_help(envs[0] if envs else "", given)
    if len(envs) != 1:
        raise InputError(f"train takes one ENV, such as battle/3m, got {' '.join(envs) or 'none'}")
    _train(configure(envs[0], **_with_saved(envs[0], given)))


def _with_saved(env: str, given: dict[str, Any]) -> dict[str, Any]:
    """A resumed run keeps its method and that method's settings, whichever are recommended now."""
    from marlcurr.experiments.folder import RunFolder

    config, _ = resolve(env, given)
    if not (config.resume and (folder := RunFolder(config.folder)).config.exists()):
        return given
    saved = folder.read_config()
    given = {"method": saved["method"]} | given
    return given | kept_settings(env, given, saved)


def _show_help(env: str, given: dict[str, Any]) -> None:
    config, _ = resolve(env, given)
    groups = {"run": fill(RunSettings, config.values() | {"method": given.get("method")})}
    groups |= {name.replace(" ", "_"): group for name, group in zip(config.family.groups, config.groups, strict=True)}
    fields: list[Any] = [("env", Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="ENV", help=_ENV)])]
    fields += [(name, tyro.conf.OmitArgPrefixes[type(group)], group) for name, group in groups.items()]  # type: ignore[misc]
    subject = f"{config.method} on {env}" if env else f"{config.method} and its family"
    parse(dataclasses.make_dataclass("Train", fields), "train", ["--help"], description=_HELP.format(subject))


def _train(config: TrainConfig) -> None:
    from marlcurr.experiments.progress import Announcer, ProgressBar
    from marlcurr.experiments.training import train

    announcer = Announcer(config)
    if is_learned(config.prior) and not config.resume:
        print(f"Learning from {config.prior} first", flush=True)
    try:
        rows = train(config, [announcer, ProgressBar(config.method)])
    except (KeyboardInterrupt, SystemExit):
        if announcer.saved:
            print("The same command with --resume continues this run.", file=sys.stderr)
        raise
    print(f"After {config.steps:,} steps: {describe_score(rows[-1])} over {config.eval_episodes} episodes")
