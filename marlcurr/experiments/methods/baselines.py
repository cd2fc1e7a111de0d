"""The baselines of the DUCE paper, as a table that extends a family."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from marlcurr.core.errors import InputError
from marlcurr.core.imports import import_object
from marlcurr.experiments.config import Family, Recipe, Task, TrainConfig
from marlcurr.experiments.methods.guidance import GuidanceSettings, RegularizerSettings, fading, guided
from marlcurr.experiments.methods.learned_prior import is_learned, unused_by_prior
from marlcurr.experiments.settings import types_of
from marlcurr.learners.offline.settings import WarmStartSettings

if TYPE_CHECKING:
    from marlcurr.core.team import TeamEnv


@dataclass(frozen=True)
class Baseline:
    """A learner, and the shared parts around it.

    Attributes:
        line: For `marlcurr list`.
        learner: Its class, as `module:name` under `marlcurr.learners`.
        settings: That class's settings. With a `dataset_share`, the run's prior is its dataset.
        guided: Whether the prior starts every episode.
        regularized: Whether it has DUCE's loss, at a constant weight.
        defaults: Further settings that make the method.
        unused: Settings that its class inherits, but has no use for.
    """

    line: str
    learner: str
    settings: type
    guided: bool = False
    regularized: bool = False
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    unused: tuple[str, ...] = ()

    @property
    def warm(self) -> bool:
        """Whether it starts from a dataset."""
        return issubclass(self.settings, WarmStartSettings)


class Baselines(Family):
    """Each baseline has the settings of `base`'s plain learner on the task, and if it is guided DUCE's stages and α."""

    base: ClassVar[Family]
    table: ClassVar[Mapping[str, Baseline]]

    def __init_subclass__(cls) -> None:
        cls.methods = {name: baseline.line for name, baseline in cls.table.items()}

    def suits(self, task: Task) -> bool:
        return self.base.suits(task)

    def defaults(self, method: str, task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
        baseline, plain = self.table[method], self.base.groups["learner"]()
        own = {name: value for name, value in vars(baseline.settings()).items() if value != getattr(plain, name, None)}
        values = self.base.defaults(next(iter(self.base.methods)), task, given) | own
        if baseline.guided:
            shared, duce = types_of(GuidanceSettings, RegularizerSettings), self.base.defaults("duce", task, given)
            values |= {name: value for name, value in duce.items() if name in shared}
            values |= {"p_guide": 1.0, "alpha_schedule": "constant"}
        return values | dict(baseline.defaults)

    def ignored(self, method: str, values: Mapping[str, Any]) -> Collection[str]:
        baseline = self.table[method]
        used = {"preset", *types_of(baseline.settings)} - set(baseline.unused)
        if baseline.guided:
            used |= types_of(GuidanceSettings).keys() - unused_by_prior(values)
        if baseline.regularized:
            used |= types_of(RegularizerSettings).keys() - (
                {"alpha_steps"} if values["alpha_schedule"] == "constant" else set()
            )
        else:
            used.discard("guided_share")
        if "tau" in used and not values["tau"]:
            used.discard("clone_updates")
        return [*types_of(*self.groups.values()).keys() - used, *["prior"] * (not (baseline.guided or baseline.warm))]

    def check(self, config: TrainConfig) -> None:
        baseline = self.table[config.method]
        if baseline.guided and config.prior is None:
            raise InputError(f"{config.method} needs a --prior, such as focus-fire, a run folder or a dataset")
        if baseline.warm and not is_learned(config.prior):
            given = "" if config.prior is None else f", which {config.prior} is not"
            raise InputError(f"{config.method} needs a dataset as its --prior{given}; `marlcurr collect` makes one")

    def build(self, config: TrainConfig, env: "TeamEnv") -> Recipe:
        from marlcurr.losses import cfcql

        baseline, values = self.table[config.method], config.values()
        learner = import_object(f"marlcurr.learners.{baseline.learner}")
        arguments = {name: values[name] for name in types_of(baseline.settings)} | {"seed": config.seed}
        arguments["env"] = guided(config, env) if baseline.guided else env
        if baseline.regularized:
            arguments["regularizer"] = fading(config, cfcql, arguments["env"])
        if baseline.warm:
            return Recipe(learner, arguments | {"dataset": config.prior}, prepare=learner.pretrain)
        return Recipe(learner, arguments)
