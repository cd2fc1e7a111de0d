"""The settings of DUCE's two curricula, and the parts that they make, for any family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from marlcurr.core.errors import check_choice, check_integer, check_number
from marlcurr.core.schedules import SCHEDULES
from marlcurr.experiments.config import TrainConfig
from marlcurr.experiments.methods.learned_prior import PriorSettings, prior_of

if TYPE_CHECKING:
    from marlcurr.core.team import TeamEnv

_SWITCHES = {"stages": False, "random": True, "half-random": (False, True)}


@dataclass(frozen=True, kw_only=True)
class GuidanceSettings(PriorSettings):
    """How the prior starts episodes."""

    p_guide: float = 0.5
    """The chance that the prior starts an episode."""
    horizon: int | None = None
    """Steps that it plays in the first stage; by default its mean episode length."""
    stages: int = 10
    """Stages over which that falls to 0."""
    second_stages: int | None = None
    """Stages for the second half of the agents, if they differ. 10 and 20 are the paper's G2."""
    switch: str = "stages"
    """stages; random, to draw a stage for each episode; or half-random, the paper's G1, if half the agents draw."""
    threshold: float = 0.95
    """The share of the best score so far that passes a stage."""
    patience: int | None = None
    """Guided episodes within which guidance ends, even if the stages are not passed."""
    review_steps: int = 10_000
    """Steps between two tests of whether a stage is passed. Each plays 16 episodes, which are not counted."""
    catch_up: bool = False
    """Whether they compare the learner alone with the prior, and not both together with their best so far."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("switch", self.switch, _SWITCHES)
        check_number("p_guide", self.p_guide, 0, 1)


@dataclass(frozen=True, kw_only=True)
class RegularizerSettings:
    """How the offline loss fades."""

    alpha: float = 1.0
    """The first weight of the CFCQL loss."""
    alpha_steps: int = 100_000
    """Steps over which it fades."""
    alpha_schedule: str = "linear"
    """How it fades: linear, cosine or constant over those steps, or with the stages of guidance."""

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, 0)
        check_choice("alpha_schedule", self.alpha_schedule, [*SCHEDULES, "stages"])
        check_integer("alpha_steps", self.alpha_steps, 1)


def guided(config: TrainConfig, env: "TeamEnv") -> "TeamEnv":
    """`env`, with the run's prior starting episodes if it has one."""
    from marlcurr.curricula.jump_start import GuideSchedule, JumpStartWrapper

    if config.prior is None:
        return env
    own = config[GuidanceSettings]
    stages = own.stages if own.second_stages is None else (own.stages, own.second_stages)
    gate: dict[str, Any] = {"threshold": own.threshold, "patience": own.patience, "random": _SWITCHES[own.switch]}
    schedule = GuideSchedule(own.horizon, stages=stages, review_steps=own.review_steps, catch_up=own.catch_up, **gate)
    wrapped: Any = JumpStartWrapper(
        env, prior_of(config, env), p_guide=own.p_guide, schedule=schedule, seed=config.seed
    )
    return wrapped


def fading(config: TrainConfig, loss: Callable[..., Any], env: Any) -> Callable[..., Any]:
    """`loss`, with the run's fading weight. `env` is the guided environment."""
    from marlcurr.losses import DecayingRegularizer

    own = config[RegularizerSettings]
    schedule = env.schedule.remaining if own.alpha_schedule == "stages" else own.alpha_schedule
    return DecayingRegularizer(loss, own.alpha, own.alpha_steps, schedule)
