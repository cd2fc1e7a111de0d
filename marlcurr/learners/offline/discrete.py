"""The warm starts that are built on QMIX: behaviour cloning, CFCQL, MACal-QL and OVMSE."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marlcurr.data.datasets.episodes import Episodes
from marlcurr.data.replay import Batch, EpisodeReplay
from marlcurr.learners.learner import Schedules
from marlcurr.learners.offline.settings import CFCQLSettings, MACalQLSettings, OVMSESettings, WarmQMIXSettings
from marlcurr.learners.offline.warm_start import WarmStart, as_replayed, memory_schedules, rounds
from marlcurr.learners.optimizer import Optimizer
from marlcurr.learners.qmix import QMIX
from marlcurr.learners.values import Estimate, Rows
from marlcurr.losses import cfcql, td_lambda_targets
from marlcurr.losses.offline import calibrated_cql, cloning, log_policy, value_memory_loss
from marlcurr.networks.agent import AgentNetwork
from marlcurr.networks.arrays import upload
from marlcurr.networks.choice import select


class WarmQMIX(WarmStart, QMIX):
    """QMIX with a dataset. Offline, it copies to the targets after as many updates as plain QMIX does online."""

    Settings = WarmQMIXSettings
    settings: Any
    graph_safe = True

    def _replay_of(self, episodes: Episodes) -> EpisodeReplay:
        replay = self._new_replay(len(episodes))
        for episode in as_replayed(episodes):
            replay.add(episode)
        return replay

    def _pretrain(self, count: int) -> None:
        for size in rounds(
            count, max(self.settings.target_episodes // self.settings.round_episodes, 1), "learning offline"
        ):
            self.update(size)
            self._renew_targets()

    def _sample(self, generator: np.random.Generator) -> Batch:
        own, others = self._shares()
        return self.replay.sample(own, generator, self.dataset, others)

    def _clone(self, network: AgentNetwork, updates: int) -> None:
        """Fit a network's logits to the dataset's actions."""
        optimizer = Optimizer(network, self.settings.lr, self.settings.max_grad_norm)
        for _ in rounds(updates, 1, "cloning the behaviour"):
            optimizer.step(_cloning_loss(network, self.rows(self._sample(self._generator))), 0)
        optimizer.check(0)


class BehaviourCloning(WarmQMIX):
    """The agent network's outputs are logits, fitted to the actions in the batch."""

    graph_safe = True

    def _descend(self, batch: Batch, schedules: Schedules) -> None:
        self._optimizer.step(_cloning_loss(self.online.agent, self.rows(batch)), self._played)


class CFCQL(WarmQMIX):
    """Counterfactual conservative Q-learning (Shao et al., 2023), with the same loss offline and online.

    It takes `(env, dataset, *, seed=None, **settings)`, with any of `CFCQLSettings`.
    """

    Settings = CFCQLSettings
    graph_safe = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.behaviour = copy.deepcopy(self.online.agent)

    def _pretrain(self, count: int) -> None:
        if self.settings.tau and self.settings.offline_alpha and not self.updates:
            self._clone(self.behaviour, self.settings.clone_updates)
        super()._pretrain(count)

    def _loss(self, estimate: Estimate, schedules: Schedules) -> Tensor:
        loss, alpha, tau = super()._loss(estimate, schedules), self.settings.offline_alpha, self.settings.tau
        if not alpha:
            return loss
        with torch.no_grad():
            behaviour = log_policy(self.behaviour(estimate.inputs), estimate.legal).exp() if tau else None
        masks = {"legal": estimate.legal, "valid": estimate.valid}
        return loss + alpha * cfcql(estimate.q, estimate.actions, estimate.mix, **masks, tau=tau, behaviour=behaviour)

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"behaviour": self.behaviour}


class MACalQL(WarmQMIX):
    """Cal-QL (Nakamoto et al., 2023) on the team's joint action, with the same loss offline and online.

    It takes `(env, dataset, *, seed=None, **settings)`, with any of `MACalQLSettings`.
    """

    Settings = MACalQLSettings
    graph_safe = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._draws = torch.zeros(self.settings.joint_samples, self.env.spec.n_agents, device=self.device)

    def _sample(self, generator: np.random.Generator) -> Batch:
        self._draws.copy_(upload(generator.random(self._draws.shape, np.float32), self.device))
        return super()._sample(generator)

    def _loss(self, estimate: Estimate, schedules: Schedules) -> Tensor:
        rewards, ends = estimate.reward, (estimate.terminated, estimate.truncated)
        returns = td_lambda_targets(rewards, torch.zeros_like(rewards), *ends, gamma=self.settings.gamma, td_lambda=1)
        masks = {"legal": estimate.legal, "valid": estimate.valid}
        penalty = calibrated_cql(estimate.q, estimate.actions, estimate.mix, returns, self._draws, **masks)
        return super()._loss(estimate, schedules) + self.settings.offline_alpha * penalty


class OVMSE(CFCQL):
    """Offline value memory and sequential exploration (Zhong et al., 2025): CFCQL offline, and no penalty online.

    It takes `(env, dataset, *, seed=None, **settings)`, with any of `OVMSESettings`.
    """

    Settings = OVMSESettings
    graph_safe = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.remembered = copy.deepcopy(self.target)

    @property
    def epsilon(self) -> float:
        """The team's ε, shared among its agents, so that they seldom explore at once."""
        return super().epsilon / self.env.spec.n_agents

    def _pretrain(self, count: int) -> None:
        super()._pretrain(count)
        self.remembered.load_state_dict(self.online.state_dict())

    def _schedules(self) -> Schedules:
        return super()._schedules() | memory_schedules(self, self._played)

    def _loss(self, estimate: Estimate, schedules: Schedules) -> Tensor:
        if "kappa" not in schedules:
            return (CFCQL if "offline" in schedules else QMIX)._loss(self, estimate, schedules)
        values = self.remembered.mixer(estimate.state)(select(self.remembered.agent(estimate.inputs), estimate.actions))
        loss = value_memory_loss(estimate.total, estimate.targets, values, schedules["kappa"], estimate.valid)
        return self._regularized(self.settings.td_weight * loss, estimate, schedules)

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"remembered": self.remembered}


def _cloning_loss(network: AgentNetwork, rows: Rows) -> Tensor:
    return cloning(network(rows.inputs), rows.actions, rows.legal, rows.valid[:, None] & rows.active)
