"""The networks of QMIX and its relatives, and what their losses are made from."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from marlcurr.core.entities import entities_of
from marlcurr.core.spec import TeamSpec
from marlcurr.learners.settings import QMIXSettings
from marlcurr.losses.conservative import Mix
from marlcurr.networks.agent import AgentNetwork
from marlcurr.networks.entity_agent import EntityNetwork
from marlcurr.networks.mixers import QMixer, VDNMixer
from marlcurr.networks.vision import FEATURES, ImageEncoder


class TeamValues(nn.Module):
    """The agent network and the mixer."""

    def __init__(self, spec: TeamSpec, settings: QMIXSettings) -> None:
        super().__init__()
        sizes = settings.hidden_size, settings.recurrent
        self.agent = EntityNetwork(spec, entities_of(spec), *sizes) if settings.entities else AgentNetwork(spec, *sizes)
        widths = settings.mixer_size, settings.hypernet_size
        self.mixer: nn.Module
        if settings.mixer == "vdn":
            self.mixer = VDNMixer()
        elif len(spec.state_shape) == 1:
            self.mixer = QMixer(spec.n_agents, spec.state_size, *widths)
        else:
            self.mixer = nn.Sequential(ImageEncoder(spec.state_shape), QMixer(spec.n_agents, FEATURES, *widths))


@dataclass(frozen=True)
class Rows:
    """A `Batch` as tensors on the learner's device."""

    inputs: Any
    """What an `AgentNetwork` takes."""
    state: Tensor
    legal: Tensor
    active: Tensor
    actions: Tensor
    reward: Tensor
    first: Tensor
    valid: Tensor
    terminated: Tensor
    truncated: Tensor
    guided: Tensor


@dataclass(frozen=True)
class Estimate(Rows):
    """The rows, and what the networks make of them."""

    q: Tensor
    """[R,N,A]: each agent's action values."""
    mix: Mix
    """The online mixer at these rows' states."""
    total: Tensor
    """[R]: Q_tot of the actions taken."""
    targets: Tensor
    """[R]: its TD(λ) targets, with no gradient."""
