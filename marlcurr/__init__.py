"""Curricula that make cooperative multi-agent reinforcement learning learn sooner.

Each name is imported on first use, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_NAMES = {
    "core.entities": ["Entities"],
    "core.episodes": ["Episode"],
    "core.errors": ["DivergedError", "IllegalActionError", "InputError", "MarlcurrError"],
    "core.policy": ["ArrayPolicy", "Policy"],
    "core.seeded": ["SeededEnv"],
    "core.spec": ["TeamSpec"],
    "core.team": ["Step", "TeamEnv"],
    "curricula.evocurr.bisection": ["BisectingDesigner"],
    "curricula.evocurr.domains": ["make_space"],
    "curricula.evocurr.language.designer": ["LanguageDesigner"],
    "curricula.evocurr.language.model": ["LanguageModel"],
    "curricula.evocurr.language.solver": ["LanguageSolver"],
    "curricula.evocurr.learning": ["EnvSpace", "LearningSolver"],
    "curricula.evocurr.roles": ["Assignment", "Designer", "Round", "Solver"],
    "curricula.evocurr.tasks": ["Knob", "Outcome", "Solution", "TaskSpace"],
    "curricula.jump_start": ["GuideSchedule", "JumpStartWrapper"],
    "curricula.net_damage": ["NetDamageWrapper"],
    "curricula.shaping": ["ShapingWrapper"],
    "curricula.team_size.alp_gmm": ["ALPGMMSampler"],
    "curricula.team_size.sampler": ["SizeSampler"],
    "curricula.team_size.schedules": ["FixedSampler", "InverseLinearSampler", "LinearSampler"],
    "curricula.team_size.self_paced": ["LearningProgressSampler", "SelfPacedSampler"],
    "curricula.team_size.vacl": ["VACLSampler"],
    "curricula.team_size.wrapper": ["TeamSizeWrapper"],
    "data.datasets.collecting": ["collect"],
    "data.datasets.episodes": ["Episodes"],
    "data.datasets.loading": ["load_episodes"],
    "data.evaluation": ["evaluate"],
    "envs.battle.smac_api": ["StarCraft2Env", "StarCraftCapabilityEnvWrapper"],
    "envs.gymnasium_view": ["TeamAsOne"],
    "envs.registry": ["make_env", "make_vec_env"],
    "experiments.analysis.film": ["watch"],
    "experiments.analysis.results": ["Results", "load_results"],
    "experiments.analysis.states": ["map_states"],
    "experiments.evolution.run": ["Evolution", "evolve"],
    "experiments.loggers": ["CSVLogger", "TensorBoardLogger", "WandbLogger"],
    "experiments.methods.qmix": ["BOOST_LEARNER", "BOOST_SCHEDULE"],
    "experiments.progress": ["ProgressBar"],
    "experiments.sweeps.file": ["read_sweep"],
    "experiments.sweeps.runner": ["sweep"],
    "learners.callbacks": ["Checkpoints", "Evaluation"],
    "learners.e3t": ["E3T"],
    "learners.hooks": ["Callback"],
    "learners.iql": ["CentralIQL"],
    "learners.mappo": ["MAPPO"],
    "learners.matd3": ["MATD3"],
    "learners.offline.continuous": ["ContinuousCFCQL", "ContinuousOVMSE"],
    "learners.offline.discrete": ["CFCQL", "MACalQL", "OVMSE"],
    "learners.offline.inspo": ["InSPO"],
    "learners.qmix": ["QMIX"],
    "losses": ["DecayingRegularizer"],
    "networks.mixers": ["QMixer", "VDNMixer"],
    "networks.policy_file": ["load_policy"],
    "priors.learned": ["learn_prior"],
    "priors.pymarl": ["load_pymarl"],
    "priors.registry": ["load_prior"],
    "priors.scripts.sandbox": ["Sandbox", "ScriptError"],
    "priors.whole_robot": ["WholeRobot"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = ["losses", *_HOMES]

if TYPE_CHECKING:
    from marlcurr import losses as losses
    from marlcurr.core.entities import Entities as Entities
    from marlcurr.core.episodes import Episode as Episode
    from marlcurr.core.errors import DivergedError as DivergedError
    from marlcurr.core.errors import IllegalActionError as IllegalActionError
    from marlcurr.core.errors import InputError as InputError
    from marlcurr.core.errors import MarlcurrError as MarlcurrError
    from marlcurr.core.policy import ArrayPolicy as ArrayPolicy
    from marlcurr.core.policy import Policy as Policy
    from marlcurr.core.seeded import SeededEnv as SeededEnv
    from marlcurr.core.spec import TeamSpec as TeamSpec
    from marlcurr.core.team import Step as Step
    from marlcurr.core.team import TeamEnv as TeamEnv
    from marlcurr.curricula.evocurr.bisection import BisectingDesigner as BisectingDesigner
    from marlcurr.curricula.evocurr.domains import make_space as make_space
    from marlcurr.curricula.evocurr.language.designer import LanguageDesigner as LanguageDesigner
    from marlcurr.curricula.evocurr.language.model import LanguageModel as LanguageModel
    from marlcurr.curricula.evocurr.language.solver import LanguageSolver as LanguageSolver
    from marlcurr.curricula.evocurr.learning import EnvSpace as EnvSpace
    from marlcurr.curricula.evocurr.learning import LearningSolver as LearningSolver
    from marlcurr.curricula.evocurr.roles import Assignment as Assignment
    from marlcurr.curricula.evocurr.roles import Designer as Designer
    from marlcurr.curricula.evocurr.roles import Round as Round
    from marlcurr.curricula.evocurr.roles import Solver as Solver
    from marlcurr.curricula.evocurr.tasks import Knob as Knob
    from marlcurr.curricula.evocurr.tasks import Outcome as Outcome
    from marlcurr.curricula.evocurr.tasks import Solution as Solution
    from marlcurr.curricula.evocurr.tasks import TaskSpace as TaskSpace
    from marlcurr.curricula.jump_start import GuideSchedule as GuideSchedule
    from marlcurr.curricula.jump_start import JumpStartWrapper as JumpStartWrapper
    from marlcurr.curricula.net_damage import NetDamageWrapper as NetDamageWrapper
    from marlcurr.curricula.shaping import ShapingWrapper as ShapingWrapper
    from marlcurr.curricula.team_size.alp_gmm import ALPGMMSampler as ALPGMMSampler
    from marlcurr.curricula.team_size.sampler import SizeSampler as SizeSampler
    from marlcurr.curricula.team_size.schedules import FixedSampler as FixedSampler
    from marlcurr.curricula.team_size.schedules import InverseLinearSampler as InverseLinearSampler
    from marlcurr.curricula.team_size.schedules import LinearSampler as LinearSampler
    from marlcurr.curricula.team_size.self_paced import LearningProgressSampler as LearningProgressSampler
    from marlcurr.curricula.team_size.self_paced import SelfPacedSampler as SelfPacedSampler
    from marlcurr.curricula.team_size.vacl import VACLSampler as VACLSampler
    from marlcurr.curricula.team_size.wrapper import TeamSizeWrapper as TeamSizeWrapper
    from marlcurr.data.datasets.collecting import collect as collect
    from marlcurr.data.datasets.episodes import Episodes as Episodes
    from marlcurr.data.datasets.loading import load_episodes as load_episodes
    from marlcurr.data.evaluation import evaluate as evaluate
    from marlcurr.envs.battle.smac_api import StarCraft2Env as StarCraft2Env
    from marlcurr.envs.battle.smac_api import StarCraftCapabilityEnvWrapper as StarCraftCapabilityEnvWrapper
    from marlcurr.envs.gymnasium_view import TeamAsOne as TeamAsOne
    from marlcurr.envs.registry import make_env as make_env
    from marlcurr.envs.registry import make_vec_env as make_vec_env
    from marlcurr.experiments.analysis.film import watch as watch
    from marlcurr.experiments.analysis.results import Results as Results
    from marlcurr.experiments.analysis.results import load_results as load_results
    from marlcurr.experiments.analysis.states import map_states as map_states
    from marlcurr.experiments.evolution.run import Evolution as Evolution
    from marlcurr.experiments.evolution.run import evolve as evolve
    from marlcurr.experiments.loggers import CSVLogger as CSVLogger
    from marlcurr.experiments.loggers import TensorBoardLogger as TensorBoardLogger
    from marlcurr.experiments.loggers import WandbLogger as WandbLogger
    from marlcurr.experiments.methods.qmix import BOOST_LEARNER as BOOST_LEARNER
    from marlcurr.experiments.methods.qmix import BOOST_SCHEDULE as BOOST_SCHEDULE
    from marlcurr.experiments.progress import ProgressBar as ProgressBar
    from marlcurr.experiments.sweeps.file import read_sweep as read_sweep
    from marlcurr.experiments.sweeps.runner import sweep as sweep
    from marlcurr.learners.callbacks import Checkpoints as Checkpoints
    from marlcurr.learners.callbacks import Evaluation as Evaluation
    from marlcurr.learners.e3t import E3T as E3T
    from marlcurr.learners.hooks import Callback as Callback
    from marlcurr.learners.iql import CentralIQL as CentralIQL
    from marlcurr.learners.mappo import MAPPO as MAPPO
    from marlcurr.learners.matd3 import MATD3 as MATD3
    from marlcurr.learners.offline.continuous import ContinuousCFCQL as ContinuousCFCQL
    from marlcurr.learners.offline.continuous import ContinuousOVMSE as ContinuousOVMSE
    from marlcurr.learners.offline.discrete import CFCQL as CFCQL
    from marlcurr.learners.offline.discrete import OVMSE as OVMSE
    from marlcurr.learners.offline.discrete import MACalQL as MACalQL
    from marlcurr.learners.offline.inspo import InSPO as InSPO
    from marlcurr.learners.qmix import QMIX as QMIX
    from marlcurr.losses import DecayingRegularizer as DecayingRegularizer
    from marlcurr.networks.mixers import QMixer as QMixer
    from marlcurr.networks.mixers import VDNMixer as VDNMixer
    from marlcurr.networks.policy_file import load_policy as load_policy
    from marlcurr.priors.learned import learn_prior as learn_prior
    from marlcurr.priors.pymarl import load_pymarl as load_pymarl
    from marlcurr.priors.registry import load_prior as load_prior
    from marlcurr.priors.scripts.sandbox import Sandbox as Sandbox
    from marlcurr.priors.scripts.sandbox import ScriptError as ScriptError
    from marlcurr.priors.whole_robot import WholeRobot as WholeRobot


def __getattr__(name: str) -> Any:
    if name == "losses":
        return importlib.import_module("marlcurr.losses")
    if name not in _HOMES:
        raise AttributeError(f"module 'marlcurr' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"marlcurr.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
