"""Everything that describes a run. This module imports no heavy library, so `--help` answers at once."""

import dataclasses
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from marlcurr.core.errors import InputError, check_choice, check_integer, check_number
from marlcurr.core.imports import is_import_name
from marlcurr.learners.settings import QMIXSettings

METHODS = {
    "qmix": "fine-tuned QMIX",
    "vdn": "the same with a sum for a mixer",
    "duce": "QMIX guided by a prior, with a fading CFCQL loss and extra early updates",
}

# Where the papers' settings for a map differ from the defaults.
_QMIX_BY_MAP: dict[str, dict[str, Any]] = {"6h_vs_8z": {"td_lambda": 0.3, "epsilon_steps": 500_000}}
_DUCE_BY_MAP: dict[str, dict[str, Any]] = {
    "5m_vs_6m": {"alpha": 3.0},
    "6h_vs_8z": {"alpha": 5.0, "alpha_steps": 500_000},
    "MMM2": {"alpha": 10.0, "alpha_steps": 500_000},
    "corridor": {"stages": 20, "alpha_steps": 20_000},
}
_DUCE_EXTRA_UPDATES = 3
# PettingZoo tasks are slow to step, so they get smaller and more frequent updates than battles do.
_QMIX_FOR_PETTINGZOO = {
    "batch_size": 32,
    "round_episodes": 2,
    "target_episodes": 50,
    "epsilon_steps": 50_000,
    "gamma": 0.95,
}


@dataclass(frozen=True, kw_only=True)
class GuidanceSettings:
    """How the prior is used. The paper's settings for a map replace these defaults."""

    p_guide: float = 0.5
    """The chance that the prior starts an episode."""
    horizon: int | None = None
    """Steps that it plays in the first stage; by default its mean episode length."""
    stages: int = 10
    """Stages over which that falls to 0."""
    threshold: float = 0.95
    """The share of the best score so far that passes a stage."""
    patience: int | None = None
    """Guided episodes within which guidance ends, even if the stages are not passed."""
    alpha: float = 1.0
    """The first weight of the CFCQL loss."""
    alpha_steps: int = 100_000
    """Steps over which it fades."""
    alpha_schedule: str = "linear"
    """How it fades: linear, cosine or constant."""

    def __post_init__(self) -> None:
        check_integer("alpha_steps", self.alpha_steps, 1)


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """Train a team, and write a run folder.

    The method and the environment change some of the defaults below. The run's config.json has those in force.
    """

    env: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="ENV")]
    """A name from `marlcurr list`, or a PettingZoo factory as module:function."""
    method: str | None = None
    """qmix, vdn or duce; by default duce if there is a prior, and otherwise qmix."""
    prior: str | None = None
    """A name from `marlcurr list`, a policy file, a run folder, or a function as module:name."""
    steps: int = 1_000_000
    """Environment steps in all."""
    seed: int = 0
    """The same seed gives the same run."""
    out: Path | None = None
    """The run folder; by default runs/ENV-METHOD-SEED."""
    resume: bool = False
    """Continue the run in that folder. Only --steps may differ."""
    num_envs: int = 8
    """Copies of the environment."""
    workers: bool = False
    """Run each copy of a PettingZoo environment in its own process."""
    team_reward: str = "mean"
    """Whether the team gets the mean or the sum of PettingZoo's rewards."""
    env_options: tuple[str, ...] = ()
    """Arguments for the factory, such as N=4 max_cycles=50."""
    eval_every: int = 10_000
    """Steps between evaluations."""
    eval_episodes: int = 32
    """Episodes in each."""
    checkpoint_seconds: float = 60
    """Time between checkpoints."""
    tensorboard: bool = False
    """Also log to TensorBoard."""
    guidance: Annotated[GuidanceSettings, tyro.conf.OmitArgPrefixes] = field(default_factory=GuidanceSettings)
    learner: Annotated[QMIXSettings, tyro.conf.OmitArgPrefixes] = field(default_factory=QMIXSettings)

    def __post_init__(self) -> None:
        if self.method is not None:
            check_choice("method", self.method, METHODS)
        for name in ("steps", "eval_every", "eval_episodes"):
            check_integer(name, getattr(self, name), 1)
        check_integer("seed", self.seed, 0)
        check_number("checkpoint_seconds", self.checkpoint_seconds, 0)

    @property
    def folder(self) -> Path:
        """The run folder."""
        name = re.sub(r"\W+", "-", self.env)
        return (self.out or Path("runs", f"{name}-{self.method}-{self.seed}")).expanduser()

    def flat(self) -> dict[str, Any]:
        """Every setting by name, as JSON values."""
        settings: dict[str, Any] = dataclasses.asdict(self) | {"env_options": list(self.env_options)}
        del settings["out"], settings["resume"]
        nested = settings.pop("learner") | (settings["guidance"] if self.prior is not None else {})
        del settings["guidance"]
        return settings | nested

    def check_method(self) -> None:
        """Refuse settings that the method would ignore, or lacks."""
        if self.method == "duce" and self.prior is None:
            raise InputError("duce needs a --prior, such as focus-fire or a run folder")
        if self.method == "vdn" and self.learner.mixer != "vdn":
            raise InputError(f"vdn has a sum for a mixer; for --mixer {self.learner.mixer}, use --method qmix")
        if self.method != "duce" and self.prior is not None:
            raise InputError(f"{self.method} takes no prior; leave out --prior, or use --method duce")
        if self.method != "duce" and self.guidance != GuidanceSettings():
            changed = [name for name, value in vars(self.guidance).items() if value != getattr(GuidanceSettings, name)]
            raise InputError(f"{self.method} has no guidance, so it cannot use {', '.join(changed)}")


def recommended(
    env: str, method: str | None = None, prior: str | None = None, alpha_steps: int | None = None, **options: Any
) -> TrainConfig:
    """A method's settings for an environment: on a battle, its paper's. DUCE's extra updates last `alpha_steps`."""
    method = method or ("qmix" if prior is None else "duce")
    battle_map = env.removeprefix("battle/")
    learner: dict[str, Any] = {"mixer": "vdn" if method == "vdn" else "qmix"} | _QMIX_BY_MAP.get(battle_map, {})
    if is_import_name(env):
        learner |= _QMIX_FOR_PETTINGZOO
    guidance = GuidanceSettings(**_DUCE_BY_MAP.get(battle_map, {})) if method == "duce" else GuidanceSettings()
    if method == "duce":
        learner |= {"extra_updates": _DUCE_EXTRA_UPDATES, "extra_update_steps": alpha_steps or guidance.alpha_steps}
    settings = QMIXSettings(**learner)
    return TrainConfig(env=env, method=method, prior=prior, guidance=guidance, learner=settings, **options)
