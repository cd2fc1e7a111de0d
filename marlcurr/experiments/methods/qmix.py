"""QMIX, and the methods that are built on it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

from marlcurr.core.errors import InputError
from marlcurr.envs.names import is_battle
from marlcurr.experiments.config import Family, Recipe, Task, TrainConfig
from marlcurr.experiments.methods.guidance import GuidanceSettings, RegularizerSettings, fading, guided
from marlcurr.experiments.methods.learned_prior import unused_by_prior
from marlcurr.experiments.settings import parse_options, types_of
from marlcurr.learners.settings import QMIXSettings

if TYPE_CHECKING:
    from marlcurr.core.team import TeamEnv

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
BOOST_LEARNER: Mapping[str, Any] = MappingProxyType(
    {
        "optimizer": "soap",
        "averaging": 0.05,
        "recency": 0.4,
        "batch_size": 32,
        "round_episodes": 4,
        "updates": 3,
        "epsilon_end": 0.03,
        "epsilon_steps": 10_000,
    }
)
"""The recommended method's settings for `QMIX`."""
BOOST_SCHEDULE: Mapping[str, Any] = MappingProxyType(
    {"stages": 4, "catch_up": True, "threshold": 0.9, "review_steps": 2500, "patience": 1200}
)
"""The recommended method's arguments for `GuideSchedule`."""
_BOOST_FOR_PETTINGZOO = {"gamma": 0.95, "round_episodes": 2, "patience": 600}  # which allows as many guided updates
_BOOST_FOR_GUIDED_BATTLES = {"guided_share": 0.8, "threshold": 0.75}  # too hasty where rewards are sparse


@dataclass(frozen=True, kw_only=True)
class BattleSettings:
    """What a simulated battle pays in training."""

    net_damage: bool = False
    """Whether what the enemy regains counts against the team in training. SMAC pays for it, and teams learn to hide."""


class QMIXFamily(Family):
    """On a battle, the papers' methods have their settings. DUCE's extra updates last as long as its loss."""

    methods: ClassVar = {
        "qmix": "fine-tuned QMIX",
        "vdn": "the same with a sum for a mixer",
        "duce": "QMIX guided by a prior, with a fading CFCQL loss and extra early updates",
        "boost": "QMIX tuned for few steps, with an entity network on battles; a prior guides it until it catches up",
    }
    groups: ClassVar = {
        "guidance": GuidanceSettings,
        "regularizer": RegularizerSettings,
        "battle": BattleSettings,
        "learner": QMIXSettings,
    }

    def recommend(self, task: Task, given: Mapping[str, Any]) -> str:
        return "boost" if given.get("prior") is not None or _has_units(task) else "qmix"

    def defaults(self, method: str, task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
        if method == "boost":
            return _boost_defaults(task, given)
        battle_map = task.name.rpartition("/")[2]
        values: dict[str, Any] = {"mixer": "vdn" if method == "vdn" else "qmix"} | _QMIX_BY_MAP.get(battle_map, {})
        if task.is_factory:
            values |= _QMIX_FOR_PETTINGZOO
        if method == "duce":
            values |= _DUCE_BY_MAP.get(battle_map, {})
            alpha_steps = (values | dict(given)).get("alpha_steps", RegularizerSettings.alpha_steps)
            values |= {"extra_updates": _DUCE_EXTRA_UPDATES, "extra_update_steps": alpha_steps}
        return values

    def ignored(self, method: str, values: Mapping[str, Any]) -> Collection[str]:
        unused = ["target_episodes"] * bool(values["averaging"])
        if method == "duce" or (method == "boost" and values["prior"] is not None):
            return [*unused, *unused_by_prior(values), *["alpha_steps"] * (values["alpha_schedule"] == "stages")]
        return [*unused, "prior", "guided_share", *types_of(GuidanceSettings, RegularizerSettings)]

    def check(self, config: TrainConfig) -> None:
        if config.method == "duce" and config.prior is None:
            raise InputError("duce needs a --prior, such as focus-fire, a run folder or a dataset")
        if config.method == "vdn" and (mixer := config[QMIXSettings].mixer) != "vdn":
            raise InputError(f"vdn has a sum for a mixer; for --mixer {mixer}, use --method qmix")

    def build(self, config: TrainConfig, env: "TeamEnv") -> Recipe:
        from marlcurr.curricula.net_damage import NetDamageWrapper
        from marlcurr.learners.qmix import QMIX
        from marlcurr.losses import cfcql, scaled_cfcql

        env = NetDamageWrapper(env) if config[BattleSettings].net_damage else env
        arguments = {"env": guided(config, env), "seed": config.seed, **vars(config[QMIXSettings])}
        if config.prior is not None:
            loss = cfcql if config.method == "duce" else scaled_cfcql
            arguments["regularizer"] = fading(config, loss, arguments["env"])
        return Recipe(QMIX, arguments)


def _boost_defaults(task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """Averaging gives way to a chosen period of copies to the targets."""
    values = {**BOOST_LEARNER, **BOOST_SCHEDULE, "alpha_schedule": "stages"}
    values |= {"entities": _has_units(task), "net_damage": is_battle(task.name)}
    values |= _BOOST_FOR_GUIDED_BATTLES if _has_units(task) and given.get("prior") is not None else {}
    values |= _BOOST_FOR_PETTINGZOO if task.is_factory else {}
    return values | ({"averaging": 0.0} if "target_episodes" in given else {})


def _has_units(task: Task) -> bool:
    fights = is_battle(task.name) or task.name.startswith(("smac/", "smacv2/"))
    return fights and bool(parse_options(task.options).get("obs_starcraft", True))


FAMILY = QMIXFamily()
