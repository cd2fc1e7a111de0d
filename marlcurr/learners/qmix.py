"""QMIX and VDN."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from marlcurr.core.cores import Task
from marlcurr.core.episodes import Episode
from marlcurr.core.errors import DivergedError, InputError, check_integer
from marlcurr.core.schedules import linear
from marlcurr.core.team import Step
from marlcurr.data.device_replay import DeviceReplay
from marlcurr.data.replay import Batch, EpisodeReplay
from marlcurr.envs.registry import AnyEnv
from marlcurr.learners.graphs import Graphed, may_record
from marlcurr.learners.learner import Learner, Schedules
from marlcurr.learners.optimizer import Optimizer
from marlcurr.learners.settings import QMIXSettings
from marlcurr.learners.soap import Soap
from marlcurr.learners.targets import Follower
from marlcurr.learners.values import Estimate, Rows, TeamValues
from marlcurr.losses import td_lambda_targets, td_loss
from marlcurr.losses.conservative import Mix
from marlcurr.losses.tensors import masked_mean
from marlcurr.networks.arrays import on_kernels
from marlcurr.networks.choice import best_legal, explore, greedy, select
from marlcurr.networks.entity_agent import EntityPolicy
from marlcurr.networks.q_policy import QPolicy
from marlcurr.networks.vision import shrunk_shape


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

    Settings: ClassVar[type[QMIXSettings]] = QMIXSettings
    settings: QMIXSettings
    graph_safe = True

    def __init__(
        self, env: AnyEnv, *, seed: int | None = None, regularizer: Callable[..., Tensor] | None = None, **settings: Any
    ) -> None:
        super().__init__(env, seed, self.Settings.named(settings), regularizer)
        spec = self.env.spec
        if spec.continuous:
            own = spec.spaces[0]
            raise InputError(f"QMIX needs discrete actions, but {own.agent} in {spec.name} has {own.action_space}")
        with self._seeded("weights"):
            self.online = self._networks().to(self.device)
        self._follower = Follower()
        self.target = self._follower.follow(self.online)
        self.replay = self._new_replay(self.settings.buffer_size)
        self.replay.recency = self.settings.recency
        kind = Soap if self.settings.optimizer == "soap" else Optimizer
        self._optimizer = kind(self.online, self.settings.lr, self.settings.max_grad_norm)
        self._graphed = Graphed(self._descend, self.device)
        self._policy, self._memory = self._actors(self._acting.of(self.online.agent))
        if self.settings.averaging:
            self._policy, _ = self._actors(self._acting.of(self.target.agent))

    @property
    def policy(self) -> QPolicy:
        return self._policy

    @property
    def epsilon(self) -> float:
        """Each agent's current chance of a random action."""
        start, end = self.settings.epsilon_start, self.settings.epsilon_end
        return end + (start - end) * linear(self._played / self.settings.epsilon_steps)

    def update(self, count: int = 1) -> None:
        """Take `count` gradient steps, each on a new batch from the replay. A GPU is waited for once, at the end."""
        check_integer("count", count, 0)
        try:
            self._update(count)
        except DivergedError:
            if self.settings.averaging:  # the average has taken in weights that the optimiser has since gone back on
                self.copy_to_target()
            raise

    def copy_to_target(self) -> None:
        """Give the target networks the online ones' weights."""
        self._follower.copy()
        self._acting.refresh()

    def loss(self, batch: Batch) -> Tensor:
        """The TD loss, plus the regulariser's term."""
        return self._loss(self.estimate(batch), self._schedules())

    def rows(self, batch: Batch) -> Rows:
        """The batch as the networks and losses take it."""
        seen = batch.state, batch.legal, batch.active
        done = batch.action, batch.reward, batch.first, batch.valid, batch.terminated, batch.truncated, batch.guided
        return Rows(batch.inputs(), *map(torch.as_tensor, seen + done))

    def estimate(self, batch: Batch) -> Estimate:
        """Run the online networks on a batch and, on a second core if there is one, the target networks."""
        target_mix = Task(_without_gradients, self.target.mixer, torch.as_tensor(batch.state))
        rows = self.rows(batch)
        target_q = Task(_without_gradients, self.target.agent, rows.inputs)
        q = self.online.agent(rows.inputs)
        targets = Task(lambda: self._targets(rows, q, target_mix.result(), target_q.result()))
        mix = self.online.mixer(rows.state)
        total = mix(select(q, rows.actions))
        return Estimate(**vars(rows), q=q, mix=mix, total=total, targets=targets.result())

    @torch.no_grad()
    def diagnostics(self, generator: np.random.Generator) -> dict[str, float | None]:
        """The mean `q_tot` and absolute `td_error` on a batch drawn with `generator`; None before the first update."""
        if not self.updates:
            return {"q_tot": None, "td_error": None}
        estimate = self.estimate(self._sample(generator))
        values = {"q_tot": estimate.total, "td_error": (estimate.total - estimate.targets).abs()}
        return {name: masked_mean(rows, estimate.valid).item() for name, rows in values.items()}

    def _update(self, count: int) -> None:
        replay = self.replay
        if isinstance(replay, DeviceReplay):
            self._graphed.enabled = replay.padded = may_record(type(self), self.regularizer, self._played)
        with self._computing():
            for _ in range(count):
                self._graphed(self._sample(self._generator), self._schedules())
                self.updates += 1
                self._optimizer.review(self.updates)
                if self.settings.averaging:
                    self._follower.average(self.settings.averaging)
        if isinstance(replay, DeviceReplay):
            replay.compress()
        self._settle()

    def _networks(self) -> Any:
        """A module with an `agent` and a `mixer`."""
        return TeamValues(self.env.spec, self.settings)

    def _actors(self, agent: Any) -> tuple[Any, Any]:
        """The policy and the training copies' memory, for an agent network on the CPU."""
        kind = EntityPolicy if self.settings.entities else QPolicy
        return kind(agent), kind.memory_type(agent, self.env.num_envs)

    def _new_replay(self, capacity: int) -> EpisodeReplay:
        spec = self.env.spec
        shapes = (spec.n_agents, *shrunk_shape(spec.obs_shape)), shrunk_shape(spec.state_shape)
        if on_kernels(next(self.online.parameters())):
            return EpisodeReplay(capacity, *shapes)
        return DeviceReplay(capacity, *shapes, self.device)

    def _sample(self, generator: np.random.Generator) -> Batch:
        return self.replay.sample(self.settings.batch_size, generator)

    def _descend(self, batch: Batch, schedules: Schedules) -> None:
        self._optimizer.step(self._loss(self.estimate(batch), schedules), self._played)

    def _loss(self, estimate: Estimate, schedules: Schedules) -> Tensor:
        loss = self.settings.td_weight * td_loss(estimate.total, estimate.targets, valid=estimate.valid)
        return self._regularized(loss, estimate, schedules)

    def _penalty(self, loss: Callable[..., Tensor], estimate: Estimate) -> Tensor:
        on = functools.partial(loss, estimate.q, estimate.actions, estimate.mix, legal=estimate.legal)
        if not (share := self.settings.guided_share):
            return on(valid=estimate.valid)
        return (1 - share) * on(valid=estimate.valid) + share * on(valid=estimate.guided.any(1))

    @torch.no_grad()
    def _targets(self, rows: Rows, q: Tensor, target_mix: Mix, target_q: Tensor) -> Tensor:
        """Double Q-learning: the online network picks each next action, and the target networks value it."""
        values = target_mix(select(target_q, best_legal(q, rows.legal)))
        ends, gamma, td_lambda = (rows.terminated, rows.truncated), self.settings.gamma, self.settings.td_lambda
        return td_lambda_targets(rows.reward, values.roll(-1), *ends, gamma=gamma, td_lambda=td_lambda)

    def _act(self, step: Step) -> np.ndarray:
        actions = greedy(self._memory.values(step, step.obs), step.legal)
        explore(actions, step.legal, self._generator.random(actions.shape), float(self.epsilon))
        return actions

    def _absorb(self, episode: Episode) -> None:
        settings = self.settings
        self.replay.add(episode)
        if self.episodes % settings.round_episodes == 0 and len(self.replay) >= settings.batch_size:
            extra = settings.extra_updates * linear(self._played / settings.extra_update_steps)
            self.update(settings.updates + round(extra))
        if self.episodes % settings.target_episodes == 0:
            self._renew_targets()

    def _renew_targets(self) -> None:
        if not self.settings.averaging:
            self.copy_to_target()

    @torch.no_grad()
    def _progress(self, episodes: list[Episode]) -> np.ndarray:
        estimate = self.estimate(self.replay.batch_of(episodes))
        errors = (estimate.total - estimate.targets)[estimate.valid].numpy(force=True).astype(np.float64)
        lengths = np.array([len(episode) for episode in episodes])
        return 0.5 * np.add.reduceat(errors**2, lengths.cumsum() - lengths) / lengths

    def _parts(self) -> dict[str, Any]:
        networks = {"online": self.online, "target": self.target, "optimizer": self._optimizer}
        return networks | {"replay": self.replay, "memory": self._memory}


@torch.no_grad()
def _without_gradients(network: Callable[[Any], Any], inputs: Any) -> Any:
    return network(inputs)
