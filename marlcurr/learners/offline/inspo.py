"""InSPO."""

import copy
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from marlcurr.core.errors import InputError
from marlcurr.data.replay import Batch
from marlcurr.learners.learner import Schedules
from marlcurr.learners.offline.discrete import WarmQMIX
from marlcurr.learners.offline.settings import InSPOSettings
from marlcurr.learners.optimizer import Optimizer
from marlcurr.learners.values import Rows
from marlcurr.losses import td_lambda_targets
from marlcurr.losses.in_sample import local_value_loss, policy_weights, soft_values, teammate_ratios
from marlcurr.losses.offline import cloning, log_policy
from marlcurr.losses.tensors import masked_mean
from marlcurr.networks.central import CentralNetwork
from marlcurr.networks.choice import select


class InSPO(WarmQMIX):
    """In-sample sequential policy optimisation (Liu et al., 2025), with the same losses offline and online.

    The agent network is the policy, and starts as the cloned behaviour. Each agent's own action values come from the
    state. An update takes one step on those, and then one on each agent's policy in turn.

    It takes `(env, dataset, *, seed=None, **settings)`, with any of `InSPOSettings`.
    """

    Settings = InSPOSettings
    graph_safe = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.regularizer is not None:
            raise InputError("InSPO has no mixer, so it takes no regularizer")
        with self._seeded("local values"):
            self.values = CentralNetwork(self.env.spec, self.settings.central_size).to(self.device)
        self.target_values = self._follower.follow(self.values)
        self.behaviour = copy.deepcopy(self.online.agent)
        self._value_optimizer = Optimizer(self.values, self.settings.lr, self.settings.max_grad_norm)

    def estimate(self, batch: Batch) -> NoReturn:
        raise InputError("InSPO has no value for the whole team, so neither QMIX's loss nor its learning progress")

    @torch.no_grad()
    def diagnostics(self, generator: np.random.Generator) -> dict[str, float | None]:
        """As QMIX's, of the agents' own values, each of which estimates the team's return."""
        if not self.updates:
            return super().diagnostics(generator)
        rows = self.rows(self._sample(generator))
        logs = (log_policy(network(rows.inputs), rows.legal) for network in (self.online.agent, self.behaviour))
        taken, acting = select(self.values(rows.state), rows.actions), rows.valid[:, None] & rows.active
        values = {"q_tot": taken, "td_error": (taken - self._local_targets(rows, *logs)).abs()}
        return {name: masked_mean(each, acting).item() for name, each in values.items()}

    def _pretrain(self, count: int) -> None:
        if not self.updates:
            self._clone(self.behaviour, self.settings.clone_updates)
            self.online.agent.load_state_dict(self.behaviour.state_dict())
        super()._pretrain(count)

    def _descend(self, batch: Batch, schedules: Schedules) -> None:
        rows, settings = self.rows(batch), self.settings
        actions, legal, acting = rows.actions, rows.legal, rows.valid[:, None] & rows.active
        with torch.no_grad():
            log_mu = log_policy(self.behaviour(rows.inputs), legal)
        q = self.values(rows.state)
        for agent in range(actions.shape[1]):
            logits = self.online.agent(rows.inputs)  # afresh, so that each agent answers those before it
            log_pi = log_policy(logits.detach(), legal)
            ratios = teammate_ratios(log_pi, log_mu, actions, acting)
            if agent == 0:
                targets = self._local_targets(rows, log_pi, log_mu)
                loss = local_value_loss(q, actions, targets, ratios, legal, acting, settings.offline_alpha)
                self._value_optimizer.step(loss, self._played)
            weights = ratios * policy_weights(q, log_pi, log_mu, actions, legal, *self._prices)
            own = (each[:, agent] for each in (logits, actions, legal, acting, weights))
            self._optimizer.step(cloning(*own), self._played)

    @property
    def _prices(self) -> tuple[float, float]:
        return self.settings.kl_weight, self.settings.entropy_weight

    @torch.no_grad()
    def _local_targets(self, rows: Rows, log_pi: Tensor, log_mu: Tensor) -> Tensor:
        """[R,N]. An agent that has left is still owed the team's later rewards, at its teammates' mean estimate."""
        own = soft_values(self.target_values(rows.state), log_pi, log_mu, rows.legal, *self._prices)
        shared = (own * rows.active).sum(1, keepdim=True) / rows.active.sum(1, keepdim=True).clamp(min=1)
        values = torch.where(rows.active, own, shared).T
        rewards, *ends = (each.expand_as(values) for each in (rows.reward, rows.terminated, rows.truncated))
        gamma, td_lambda = self.settings.gamma, self.settings.td_lambda
        return td_lambda_targets(rewards, values.roll(-1, 1), *ends, gamma=gamma, td_lambda=td_lambda).T

    def _parts(self) -> dict[str, Any]:
        networks = {"values": self.values, "target_values": self.target_values, "behaviour": self.behaviour}
        return super()._parts() | networks | {"value_optimizer": self._value_optimizer}
