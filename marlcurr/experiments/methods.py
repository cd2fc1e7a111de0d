"""The named methods, composed from the public parts."""

import ast
from collections.abc import Sequence
from typing import Any

from marlcurr import losses
from marlcurr.core.errors import InputError
from marlcurr.core.team import TeamEnv
from marlcurr.curricula.jump_start import GuideSchedule, JumpStartWrapper
from marlcurr.envs.registry import make_vec_env
from marlcurr.experiments.config import TrainConfig


def build_env(config: TrainConfig) -> TeamEnv:
    """The environment, without guidance."""
    options = parse_options(config.env_options)
    return make_vec_env(config.env, config.num_envs, workers=config.workers, team_reward=config.team_reward, **options)


def learner_arguments(config: TrainConfig, env: TeamEnv) -> dict[str, Any]:
    """The arguments of `QMIX` for the method."""
    arguments = {"env": env, "seed": config.seed, **vars(config.learner)}
    if config.prior is None:
        return arguments
    own = config.guidance
    schedule = GuideSchedule(own.horizon, stages=own.stages, threshold=own.threshold, patience=own.patience)
    return arguments | {
        "env": JumpStartWrapper(env, config.prior, p_guide=own.p_guide, schedule=schedule, seed=config.seed),
        "regularizer": losses.DecayingRegularizer(losses.cfcql, own.alpha, own.alpha_steps, own.alpha_schedule),
    }


def parse_options(pairs: Sequence[str]) -> dict[str, Any]:
    """Arguments from `name=value` words. A value that is no number, boolean or Python literal stays text."""
    options = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and name.isidentifier()):
            raise InputError(f"an environment option has the form name=value, got {pair!r}")
        if name in ("name_or_factory", "num_envs", "workers", "team_reward"):
            raise InputError(f"{name} is one of marlcurr's own settings, not an environment option")
        try:
            options[name] = ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
        except (ValueError, SyntaxError):
            options[name] = text
    return options
