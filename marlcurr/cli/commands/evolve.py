"""`marlcurr evolve`."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from marlcurr.cli.arguments import parse, parse_settings, split_help
from marlcurr.core.errors import InputError, MarlcurrError
from marlcurr.envs.names import is_army, is_battle
from marlcurr.experiments.settings import convert, parse_options, types_of

if TYPE_CHECKING:
    from marlcurr.curricula.evocurr.language.model import LanguageModel
    from marlcurr.curricula.evocurr.roles import Round
    from marlcurr.curricula.evocurr.tasks import TaskSpace
    from marlcurr.experiments.evolution.run import Evolution

_PASSED_ON = ("designer", "solver", "direct", "rounds", "tokens", "threshold", "games", "seed", "resume", "replay")


@dataclass(frozen=True, kw_only=True)
class Evolve:
    """Let a designer set ever harder tasks, and a solver work up them to TASK (EvoCurr).

    Without --model or --endpoint, both are embedded and nothing leaves this machine.
    """

    task: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="TASK")]
    """The final task: an army/, battle/ or kitchen/ name, or a task space of your own as module:factory."""
    out: Path | None = None
    """The run's folder; by default runs/TASK-evolve-SEED, or runs/TASK-direct-SEED."""
    model: str | None = None
    """A language model's name. Without --endpoint it is one of OpenAI's, and OPENAI_API_KEY holds the key."""
    endpoint: str | None = None
    """An OpenAI-compatible server, such as http://127.0.0.1:8080/v1. MARLCURR_API_KEY holds its key, if it has one."""
    designer: str | None = None
    """embedded or model; by default the model, if one is named."""
    solver: str | None = None
    """embedded or model; by default the model, if one is named and scripts play the task."""
    learner: str | None = None
    """Make the solver a learner: e3t, mappo, qmix or matd3. A kitchen's always is one."""
    direct: bool = False
    """The paper's baseline: spend the same budget on the final task alone."""
    rounds: int | None = None
    """The most rounds; by default the task's own, usually 10."""
    use_all_rounds: bool = False
    """Once the final task is accepted, spend the rounds left on it. Learners do so unless told not to."""
    tokens: int = 1_000_000
    """The most tokens, in and out."""
    threshold: float = 0.9
    """The win rate at which a solution is accepted."""
    games: int = 10
    """How many games decide that."""
    seed: int = 0
    """The same seed and the same replies give the same run."""
    resume: bool = False
    """Continue the run in --out, without paying for a recorded reply again. The budgets may be raised."""
    replay: Path | None = None
    """Repeat the run in this folder from its recorded replies. Give its flags again; nothing is sent."""
    env_options: tuple[str, ...] = ()
    """Arguments for the task space, as name=value."""
    solver_options: tuple[str, ...] = ()
    """Arguments for the solver, such as attempts=4 for a model."""
    model_options: tuple[str, ...] = ()
    """reply_tokens, timeout, retries, json_schema, or any field of a request, such as temperature=0.7."""


def main(words: list[str]) -> None:
    words, wants_help = split_help(words)
    if wants_help:
        parse(Evolve, "evolve", ["--help"])
    kinds = {name: kind for name, kind in types_of(Evolve).items() if name != "task"}
    tasks, given = parse_settings(words, kinds)
    if len(tasks) != 1:
        raise InputError(f"evolve takes one TASK, such as army/skirmish, got {' '.join(tasks) or 'none'}")
    given = {name: convert(name, text, kinds[name]) for name, text in given.items()}
    _evolve(Evolve(task=tasks[0], **given), given.get("use_all_rounds"))


def _evolve(arguments: Evolve, use_all_rounds: bool | None) -> None:
    from marlcurr.curricula.evocurr.domains import make_space
    from marlcurr.experiments.evolution.folder import EvolutionFolder
    from marlcurr.experiments.evolution.run import evolve

    model, learner = _model(arguments), {"learner": arguments.learner} if arguments.learner else {}
    if learner and is_army(arguments.task):
        raise InputError("--learner is for battle/ and kitchen/ tasks; the armies are played by scripts")
    space = make_space(arguments.task, **parse_options(arguments.env_options) | {"learned": bool(learner)})
    name = re.sub(r"\W+", "-", arguments.task).strip("-")
    out = arguments.out or Path("runs", f"{name}-{'direct' if arguments.direct else 'evolve'}-{arguments.seed}")
    options: dict[str, Any] = {name: getattr(arguments, name) for name in _PASSED_ON}
    options |= {"model": model, "solver_options": parse_options(arguments.solver_options, reserved=()) | learner}
    options |= {"use_all_rounds": use_all_rounds}
    print(f"Evolving towards {space.name}, in {out}", flush=True)
    try:
        result = evolve(space, out, report=lambda new: print(_describe(space, new), flush=True), **options)
    except BaseException as error:
        stuck = isinstance(error, InputError) or (arguments.replay and isinstance(error, MarlcurrError))
        if not stuck and EvolutionFolder(out.expanduser()).config.exists():
            print("The same command with --resume continues this run.", file=sys.stderr)
        raise
    _sum_up(arguments, result)


def _model(arguments: Evolve) -> "LanguageModel | None":
    options = parse_options(arguments.model_options)
    if arguments.model is None and arguments.endpoint is None:
        if options:
            raise InputError("--model-options needs --model or --endpoint")
        return None
    for option in options.keys() & {"name", "endpoint"}:
        raise InputError(f"{option} is not one of --model-options: use --model and --endpoint")
    from marlcurr.curricula.evocurr.language.model import LanguageModel

    return LanguageModel(arguments.model, endpoint=arguments.endpoint, **options)


def _describe(space: "TaskSpace", new: "Round") -> str:
    task = (
        "the final task"
        if new.final
        else f"difficulty {space.difficulty(new.task):g} of {space.difficulty(space.final):g}"
    )
    result = f"{new.outcome.win_rate:.0%} wins, score {new.outcome.score:.3g}"
    verdict = "accepted" if new.accepted else "failed with an error" if new.outcome.error else "failed"
    note = " (the gate refused the designer's proposals)" * (new.chosen_by == "fallback")
    return f"Round {new.number}: {task}: {result}, {verdict}{note}"


def _sum_up(arguments: Evolve, result: "Evolution") -> None:
    spent = f"{len(result.history)} round{'s' * (len(result.history) != 1)}"
    spent += f" and {result.tokens:,} tokens" * bool(result.tokens)
    more = f"; --resume with more --{result.ended} goes on"
    print(f"Solved in {spent}" if result.solved else f"Not solved in {spent}{more}")
    if result.outcome and result.path:
        scores = f"{result.outcome.win_rate:.0%} wins, score {result.outcome.score:.3g}"
        print(f"{result.path} on the final task, in {arguments.games} new games: {scores}")
        if is_battle(arguments.task) and not result.outcome.error:
            words = ["marlcurr", "train", arguments.task, "--prior", str(result.path)]
            words += ["--env-options", *arguments.env_options] if arguments.env_options else []
            print(f"Next: {shlex.join(words)}")
