"""QMIX and VDN."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from marlcurr.core.episodes import Episode
from marlcurr.core.errors import InputError, check_choice
from marlcurr.core.schedules import linear
from marlcurr.core.seeding import derive_seed
from marlcurr.core.spec import TeamSpec
from marlcurr.core.team import Step
from marlcurr.data.replay import Batch, EpisodeReplay
from marlcurr.envs.registry import AnyEnv
from marlcurr.learners.learner import Learner
from marlcurr.learners.optimizer import Optimizer
from marlcurr.learners.settings import QMIXSettings
from marlcurr.losses import td_lambda_targets, td_loss
from marlcurr.networks.agent import AgentMemory, AgentNetwork
from marlcurr.networks.choice import explore, greedy, select
from marlcurr.networks.mixers import QMixer, VDNMixer
from marlcurr.networks.packing import Packed, pack
from marlcurr.networks.q_policy import QPolicy
from marlcurr.networks.vision import FEATURES, ImageEncoder, shrunk_shape


class TeamValues(nn.Module):
    """The agent network and the mixer."""

    def __init__(self, spec: TeamSpec, settings: QMIXSettings) -> None:
        super().__init__()
        self.agent = AgentNetwork(spec, settings.hidden_size, settings.recurrent)
        widths = settings.mixer_size, settings.hypernet_size
        self.mixer: nn.Module
        if settings.mixer == "vdn":
            self.mixer = VDNMixer()
        elif len(spec.state_shape) == 1:
            self.mixer = QMixer(spec.n_agents, spec.state_size, *widths)
        else:
            self.mixer = nn.Sequential(ImageEncoder(spec.state_shape), QMixer(spec.n_agents, FEATURES, *widths))


class QMIX(Learner):
    """QMIX (Rashid et al., 2018) with double Q-learning and TD(λ) targets, as fine-tuned by Hu et al. (2023).

    Args:
        env: A team environment or a PettingZoo one, with discrete actions.
        seed: The same seed gives the same run.
        regularizer: A term to add to the loss, such as a `DecayingRegularizer`. Each update calls
            `regularizer(step, q, actions, mix, legal=legal, valid=valid)`: `step` counts environment steps, `q`
            and `legal` are [R,N,A], `actions` is [R,N], `valid` is [R], and `mix` turns values [R,N] into the
            team's [R]. The R rows are the batch's episodes, one after another.
        **settings: Any of `QMIXSettings`.
    """

    settings: QMIXSettings

    def __init__(
        self, env: AnyEnv, *, seed: int | None = None, regularizer: Callable[..., Tensor] | None = None, **settings: Any
    ) -> None:
        for name in settings:
            check_choice("setting", name, [field.name for field in dataclasses.fields(QMIXSettings)])
        super().__init__(env, seed, QMIXSettings(**settings), regularizer)
        spec = self.env.spec
        if spec.continuous:
            own = spec.spaces[0]
            raise InputError(f"QMIX needs discrete actions, but {own.agent} in {spec.name} has {own.action_space}")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, "weights"))
            self.online = TeamValues(spec, self.settings)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        shapes = (spec.n_agents, *shrunk_shape(spec.obs_shape)), shrunk_shape(spec.state_shape)
        self.replay = EpisodeReplay(self.settings.buffer_size, *shapes)
        self._optimizer = Optimizer(self.online, self.settings.lr, self.settings.max_grad_norm)
        self._policy = QPolicy(self.online.agent)
        self._memory = AgentMemory(self.online.agent, self.env.num_envs)

    @property
    def policy(self) -> QPolicy:
        return self._policy

    @property
    def epsilon(self) -> float:
        """Each agent's current chance of a random action."""
        start, end = self.settings.epsilon_start, self.settings.epsilon_end
        return end + (start - end) * linear(self._played / self.settings.epsilon_steps)

    def update(self) -> None:
        """Take one gradient step on a batch from the replay."""
        self._optimizer.step(self.loss(self.replay.sample(self.settings.batch_size, self._generator)), self._played)
        self.updates += 1

    def loss(self, batch: Batch) -> Tensor:
        """The TD loss, plus the regulariser's term."""
        packed = pack(batch.obs, batch.action, batch.active, batch.first, self.env.spec.n_actions)
        actions, legal, valid = map(torch.from_numpy, (batch.action, batch.legal, batch.valid))
        q = self.online.agent(packed)
        mix = self.online.mixer(torch.from_numpy(batch.state))
        loss = td_loss(mix(select(q, actions)), self._targets(batch, packed, q), valid=valid)
        if self.regularizer is not None:
            loss = loss + self.regularizer(self._played, q, actions, mix, legal=legal, valid=valid)
        return loss

    @torch.no_grad()
    def _targets(self, batch: Batch, packed: Packed, q: Tensor) -> Tensor:
        """Double Q-learning: the online network picks each next action, and the target networks value it."""
        best = torch.from_numpy(greedy(q.detach().numpy(), batch.legal))
        values = self.target.mixer(torch.from_numpy(batch.state))(select(self.target.agent(packed), best))
        rewards, terminated, truncated = map(torch.from_numpy, (batch.reward, batch.terminated, batch.truncated))
        gamma, td_lambda = self.settings.gamma, self.settings.td_lambda
        return td_lambda_targets(rewards, values.roll(-1), terminated, truncated, gamma=gamma, td_lambda=td_lambda)

    def _act(self, step: Step) -> np.ndarray:
        actions = greedy(self._memory.values(step, step.obs), step.legal)
        explore(actions, step.legal, self._generator.random(actions.shape), float(self.epsilon))
        return actions

    def _absorb(self, episode: Episode) -> None:
        settings = self.settings
        self.replay.add(episode)
        if self.episodes % settings.round_episodes == 0 and len(self.replay) >= settings.batch_size:
            extra = settings.extra_updates * linear(self._played / settings.extra_update_steps)
            for _ in range(settings.updates + round(extra)):
                self.update()
        if self.episodes % settings.target_episodes == 0:
            self.target.load_state_dict(self.online.state_dict())

    def _parts(self) -> dict[str, Any]:
        networks = {"online": self.online, "target": self.target, "optimizer": self._optimizer}
        return networks | {"replay": self.replay, "memory": self._memory}
