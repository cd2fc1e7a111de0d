"""MATD3: deterministic actors and twin central critics, for continuous actions."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from marlcurr.core.episodes import Episode
from marlcurr.core.errors import InputError, check_choice, check_integer
from marlcurr.core.files import AnyPath
from marlcurr.core.seeding import derive_seed
from marlcurr.core.spec import TeamSpec
from marlcurr.core.team import Step
from marlcurr.data.device_transitions import DeviceTransitions
from marlcurr.data.transitions import TransitionReplay, Transitions
from marlcurr.envs.registry import AnyEnv
from marlcurr.learners.graphs import Graphed, may_record
from marlcurr.learners.learner import Learner, Schedules
from marlcurr.learners.matd3_settings import PRESETS, MATD3Settings
from marlcurr.learners.optimizer import Optimizer
from marlcurr.learners.targets import Follower
from marlcurr.networks.actors import SATURATED, ActorPolicy, Actors, squash
from marlcurr.networks.arrays import on_kernels
from marlcurr.networks.bounds import ActionBounds
from marlcurr.networks.critics import TwinCritics

_STORE_EVERY = 1000  # steps over all copies
_SHORTEST_PIECE = 32  # steps of one copy, since a piece's end cuts its n-step returns short


class ActorsAndCritics(nn.Module):
    """All of MATD3's networks."""

    def __init__(self, spec: TeamSpec, settings: MATD3Settings) -> None:
        super().__init__()
        self.actors = Actors(spec, settings.hidden_size, settings.shared_actor)
        self.critics = TwinCritics(spec, settings.critic_size)


class CriticEstimate(NamedTuple):
    """What the networks make of a batch of R steps."""

    batch: Transitions
    states: Tensor
    """[R,S]: as the online critics have encoded them."""
    values: Tensor
    """[R,2]: both critics' values of the batch's actions."""
    targets: Tensor
    """[R], with no gradient."""


class MATD3(Learner):
    """MATD3 (Ackermann et al., 2019): TD3 with an actor for each agent, and twin critics on the state and joint action.

    Args:
        env: A team environment or a PettingZoo one, with bounded Box actions.
        seed: The same seed gives the same run.
        regularizer: A term to add to the critics' loss, such as a `DecayingRegularizer`. Each update calls
            `regularizer(step, critic, states, actions, policy_actions, next_policy_actions, legal=legal,
            generator=generator)` on R = `regularizer_rows` steps of its batch. `step` counts environment steps, and
            `critic(states, actions)` gives both critics' values [M,2] for any M rows. `states` is [R,S]; the three
            sets of actions, which run from −1 to 1, and `legal` are [R,N,A]. Random draws should come from
            `generator`.
        preset: A name in `PRESETS`. Other settings override it.
        **settings: Any of `MATD3Settings`.
    """

    Settings: ClassVar[type[MATD3Settings]] = MATD3Settings
    regularizer_call = "critic, states, actions, policy_actions, next_policy_actions, legal=, generator="
    settings: MATD3Settings
    graph_safe = True

    def __init__(
        self,
        env: AnyEnv,
        *,
        seed: int | None = None,
        regularizer: Callable[..., Tensor] | None = None,
        preset: str = "default",
        **settings: Any,
    ) -> None:
        check_choice("preset", preset, PRESETS)
        super().__init__(env, seed, self.Settings.named(PRESETS[preset] | settings), regularizer)
        if self.settings.td_weight == 0 and regularizer is None:
            raise InputError("with td_weight 0 the critics learn from the regularizer alone, so give one")
        spec, limit = self.env.spec, self.settings.max_grad_norm or math.inf
        self._bounds = ActionBounds(spec, type(self).__name__)
        with self._seeded("weights"):
            self.online = ActorsAndCritics(spec, self.settings).to(self.device)
        self._follower = Follower()
        self.target = self._follower.follow(self.online)
        self.replay = self.make_replay(self.settings.buffer_size, self.settings.buffer_gigabytes * 1e9)
        self._actor_optimizer = Optimizer(self.online.actors, self.settings.actor_lr, limit)
        self._critic_optimizer = Optimizer(self.online.critics, self.settings.critic_lr, limit)
        self._unstored = 0  # steps of each copy since the episodes under way were last stored
        self._noise = torch.Generator(self.device)
        self._graphed = Graphed(self._descend, self.device, self._noise)
        self._policy = ActorPolicy(self._acting.of(self.online.actors))
        self._run_actors = self._policy.network.runner()

    @property
    def policy(self) -> ActorPolicy:
        return self._policy

    @classmethod
    def load(cls, path: AnyPath, env: AnyEnv, *, preset: str = "default", **arguments: Any) -> Self:
        """As for any learner. The settings of a `preset` count as given, so they must agree with the file."""
        check_choice("preset", preset, PRESETS)
        return super().load(path, env, **PRESETS[preset] | arguments)

    def make_replay(self, capacity: int, max_bytes: float = math.inf) -> TransitionReplay:
        """An empty replay with this learner's returns. An episode of L steps takes L + 1 of its `capacity`."""
        arguments = self.env.spec, capacity, self.settings.gamma, self.settings.n_steps, max_bytes
        on_host = on_kernels(self.online.actors.stack.bias_1)
        return TransitionReplay(*arguments) if on_host else DeviceTransitions(self.device, *arguments)

    def update(self, count: int = 1) -> None:
        """Update the critics `count` times, each on a new batch. Every `policy_delay`-th also moves the actors."""
        check_integer("count", count, 0)
        self._graphed.enabled = may_record(type(self), self.regularizer, self._played)
        with self._computing():
            for _ in range(count):
                batch, actors_turn = self._sample(self._generator), (self.updates + 1) % self.settings.policy_delay == 0
                self._seed_noise(self._generator)
                self._graphed(batch, self._schedules(), actors_turn)
                self.updates += 1
        if count:
            self._settle()

    def estimate(self, batch: Transitions) -> CriticEstimate:
        """Run the online critics and the target networks on a batch."""
        states = self.online.critics.encode(batch.state)
        return CriticEstimate(batch, states, self.online.critics(states, batch.action), self._targets(batch))

    def actor_loss(self, batch: Transitions) -> Tensor:
        """Minus the first critic's value of the actors' actions, plus the saturation penalty. It trains no critic."""
        unsquashed = self.online.actors.unsquashed(batch.obs) * batch.legal
        excess = nn.functional.softshrink(unsquashed, SATURATED).square().mean()
        return self.settings.saturation_penalty * excess - self._value(batch, squash(unsquashed))

    @torch.no_grad()
    def diagnostics(self, generator: np.random.Generator) -> dict[str, float | None]:
        """The mean `q_tot` and absolute `td_error` on a batch drawn with `generator`; None before the first update."""
        if not self.updates:
            return {"q_tot": None, "td_error": None}
        self._seed_noise(generator)
        _, _, values, targets = self.estimate(self._sample(generator))
        return {"q_tot": values.mean().item(), "td_error": (values - targets[:, None]).abs().mean().item()}

    def _sample(self, generator: np.random.Generator) -> Transitions:
        return self.replay.sample(self.settings.batch_size, generator)

    def _seed_noise(self, generator: np.random.Generator) -> None:
        """Each use seeds torch's stream afresh, so it has no state to save, and measuring disturbs no run."""
        self._noise.manual_seed(int(generator.integers(2**63)))

    def _descend(self, batch: Transitions, schedules: Schedules, actors_turn: bool) -> None:
        self._critic_optimizer.step(self._loss(self.estimate(batch), schedules), self._played)
        if actors_turn:
            self._actor_optimizer.step(self.actor_loss(batch), self._played)
            self._follower.average(self.settings.polyak)

    def _value(self, batch: Transitions, actions: Tensor) -> Tensor:
        """The mean value of the actors' `actions`; against the replay's teammates, summed over the agents."""
        critic = functools.partial(self.online.critics, first_only=True)
        with torch.no_grad():
            states = self.online.critics.encode(batch.state)
        if self.settings.teammates == "policy":
            return critic(states, actions).mean()
        agents = actions.shape[1]
        own = torch.eye(agents, dtype=torch.bool, device=actions.device)[:, None, :, None]
        joint = torch.where(own, actions, batch.action)  # [N,R,N,A]: in the i-th, agent i alone follows its actor
        return agents * critic(states.repeat(agents, 1), joint.flatten(0, 1)).mean()

    @torch.no_grad()
    def _targets(self, batch: Transitions) -> Tensor:
        """The n-step return, ending in the lower of the target critics' values of the target actors' noisy action."""
        settings, critics = self.settings, self.target.critics
        noise = torch.empty_like(batch.action).normal_(0, settings.target_noise, generator=self._noise)
        noise.clamp_(-settings.target_noise_clip, settings.target_noise_clip)
        actions = noise.add_(self.target.actors(batch.next_obs)).clamp_(-1, 1).mul_(batch.next_legal)
        return torch.addcmul(batch.reward, batch.discount, critics(critics.encode(batch.next_state), actions).amin(1))

    def _loss(self, estimate: CriticEstimate, schedules: Schedules) -> Tensor:
        """The critics' mean squared TD error, plus the regulariser's term."""
        loss = nn.functional.mse_loss(estimate.values, estimate.targets[:, None].expand_as(estimate.values))
        weight = self.settings.td_weight
        return self._regularized(loss if weight == 1 else weight * loss, estimate, schedules)

    def _penalty(self, loss: Callable[..., Tensor], estimate: CriticEstimate) -> Tensor:
        """`loss` on rows from all over the batch, which may join those of several replays."""
        batch, size = estimate.batch, len(estimate.states)
        rows = torch.rand(size, generator=self._noise, device=batch.action.device).argsort()
        rows = rows[: self.settings.regularizer_rows]
        with torch.no_grad():
            proposed = self.online.actors(torch.cat([batch.obs[rows], batch.next_obs[rows]])).chunk(2)
        arguments = self.online.critics, estimate.states[rows], batch.action[rows], *proposed
        return loss(*arguments, legal=batch.legal[rows], generator=self._noise)

    def _act(self, step: Step) -> np.ndarray:
        if self._played < self.settings.warmup_steps:
            return self._bounds.to_task(self._generator.uniform(-1, 1, step.action.shape))
        return self._bounds.to_task(self._run_actors(step.obs) + self._exploration(step.action.shape))

    def _exploration(self, shape: tuple[int, ...]) -> np.ndarray:
        """The noise [B,N,A] on the actors' actions."""
        return self.settings.exploration_noise * self._generator.standard_normal(shape, np.float32)

    def _digest(self, step: Step, finished: list[Episode]) -> None:
        """Store the episodes that ended. Every so often, or if an update waits for them, store the others too."""
        self._unstored += 1
        overdue = self._unstored >= max(_STORE_EVERY // self.env.num_envs, _SHORTEST_PIECE)
        everyone = overdue or (self._played >= self.settings.warmup_steps and not self._can_update())
        if self._recorder and (everyone or finished):
            for index in (step.done | everyone).nonzero()[0].tolist():
                piece, begins = self._recorder.latest(step, index, self._unstored)
                self.replay.add(piece, index, begins, bool(step.done[index]))
        self._unstored *= not everyone
        super()._digest(step, finished)

    def _advance(self) -> None:
        """Update as often as the coming step calls for, and take it. No update is owed between steps."""
        if self._played >= self.settings.warmup_steps and self._can_update():
            coming = self.env.num_envs - int(np.count_nonzero(self._seen.done))
            self.update(self._updates_by(self._played + coming) - self._updates_by(self._played))
        super()._advance()

    def _can_update(self) -> bool:
        return len(self.replay) >= min(self.settings.batch_size, self.replay.capacity // 2)

    def _updates_by(self, step: int) -> int:
        """The sum of the rate of updates from step 0 to this one."""
        settings = self.settings
        early = min(step, settings.extra_update_steps)
        extra = settings.extra_updates_per_step * early * (1 - early / (2 * settings.extra_update_steps))
        return math.floor(settings.updates_per_step * step + extra + 1e-6)

    @torch.no_grad()
    def _progress(self, episodes: list[Episode]) -> np.ndarray:
        self._noise.manual_seed(derive_seed(self.seed, f"progress at step {self._played}"))
        estimates = (self.estimate(self.replay.view(episode)) for episode in episodes)
        return np.array([0.5 * (each.values - each.targets[:, None]).square().mean().item() for each in estimates])

    def _all_settings(self) -> dict[str, Any]:
        return super()._all_settings() | {"action bounds": self._bounds.describe()}

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"unstored": self._unstored}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._unstored = state["unstored"]

    def _parts(self) -> dict[str, Any]:
        optimizers = {"actor_optimizer": self._actor_optimizer, "critic_optimizer": self._critic_optimizer}
        return {"online": self.online, "target": self.target, "replay": self.replay} | optimizers
