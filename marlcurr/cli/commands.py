"""What each command does."""

import contextlib
import sys
from pathlib import Path

from marlcurr.cli.arguments import Command, Demo, Evaluate, List
from marlcurr.core.errors import InputError
from marlcurr.data.evaluation import evaluate
from marlcurr.envs.registry import env_names, make_vec_env
from marlcurr.experiments.config import METHODS, TrainConfig
from marlcurr.experiments.demo import run_demo
from marlcurr.experiments.folder import RunFolder
from marlcurr.experiments.methods import parse_options
from marlcurr.experiments.progress import ProgressBar, describe_score
from marlcurr.experiments.training import train
from marlcurr.learners.hooks import Callback
from marlcurr.learners.learner import Learner
from marlcurr.priors.registry import PRIORS, load_prior


def run(command: Command) -> None:
    """Carry out a parsed command."""
    match command:
        case Demo():
            run_demo(command.steps, command.seed, command.out)
        case TrainConfig():
            _train(command)
        case Evaluate():
            _evaluate(command)
        case List():
            _list()


class _Announcer(Callback):
    def __init__(self, config: TrainConfig) -> None:
        self._config = config
        self.saved = False

    def on_start(self, learner: Learner) -> None:
        config = self._config
        verb = f"Resuming, at step {learner.steps:,}," if learner.steps else "Training"
        prior = f" with the prior {config.prior}" if config.prior else ""
        print(f"{verb} {config.method} on {config.env}{prior}, in {config.folder}", flush=True)

    def on_end(self, learner: Learner) -> None:
        self.saved = True


def _train(config: TrainConfig) -> None:
    announcer = _Announcer(config)
    try:
        rows = train(config, [announcer, ProgressBar(str(config.method))])
    except (KeyboardInterrupt, SystemExit):
        if announcer.saved:
            print("The same command with --resume continues this run.", file=sys.stderr)
        raise
    print(f"After {config.steps:,} steps: {describe_score(rows[-1])} over {config.eval_episodes} episodes")


def _evaluate(command: Evaluate) -> None:
    name = command.env or _trained_on(command.policy)
    folder = RunFolder(Path(command.policy).expanduser())
    saved = folder.read_config() if folder.config.is_file() else {}
    saved = saved if saved.get("env") == name else {}
    options = parse_options([*saved.get("env_options", ()), *command.env_options])
    team_reward = command.team_reward or saved.get("team_reward", "mean")
    with contextlib.closing(make_vec_env(name, 1, team_reward=team_reward, **options)) as env:
        scores = evaluate(load_prior(command.policy, env), env, episodes=command.episodes, seed=command.seed)
    print(f"{name}: {describe_score(scores.summary())} over {command.episodes} episodes")


def _trained_on(policy: str) -> str:
    """Only a built-in name is taken from a file: importing a factory that it named would run code."""
    name = getattr(getattr(load_prior(policy), "spec", None), "name", None)
    if name not in env_names():
        raise InputError(f"say which environment {policy} should play, with --env")
    return name


def _list() -> None:
    environments = {name: make_vec_env(name, 1).spec.describe() for name in env_names()}
    environments["module:function"] = "any PettingZoo factory, such as mpe2.simple_spread_v4:parallel_env"
    priors = PRIORS | {"PATH": "a policy file or a run folder", "module:name": "a function of (observations, infos)"}
    for heading, entries in (("Environments", environments), ("Methods", METHODS), ("Priors", priors)):
        print(heading, *(f"  {name:18}{text}" for name, text in entries.items()), sep="\n")
