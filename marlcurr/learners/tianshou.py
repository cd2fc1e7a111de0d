"""Value decomposition on Tianshou's DQN, for a `TeamAsOne` environment. It needs the `tianshou` extra."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from marlcurr.core.errors import InputError, missing_extra
from marlcurr.envs.gymnasium_view import TeamAsOne
from marlcurr.networks.choice import explore, select
from marlcurr.networks.mixers import SumMix

try:
    from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
    from tianshou.algorithm.modelfree.reinforce import SimpleLossTrainingStats
    from tianshou.data import Batch
    from tianshou.utils.net.common import MLP
except ImportError as error:
    raise missing_extra("tianshou") from error


class TeamQPolicy(DiscreteQLearningPolicy):
    """Each agent takes its best legal action, and explores by itself.

    Args:
        env: A `TeamAsOne` with discrete actions, and without `joint`.
        model: A Tianshou network from observations [B,N,O] to N·A values. By default all agents share one MLP,
            which sees an agent's own observation and its index.
        **options: Those of `DiscreteQLearningPolicy`, such as `eps_training`.
    """

    def __init__(self, env: TeamAsOne, model: nn.Module | None = None, **options: Any) -> None:
        if not isinstance(env, TeamAsOne) or env.coding.joint or env.team.continuous:
            raise InputError("TeamQPolicy needs a TeamAsOne environment with discrete actions and joint=False")
        model = model or _SharedMLP(env.team.obs_size, env.team.n_agents, env.team.n_actions)
        super().__init__(model=model, action_space=env.action_space, observation_space=env.observation_space, **options)

    def forward(self, batch: Any, state: Any = None, model: nn.Module | None = None) -> Any:
        values, state = (model or self.model)(batch.obs.obs, state=state, info=batch.info)
        legal = torch.as_tensor(batch.obs.mask, device=values.device).bool()
        q = values.view(legal.shape) * torch.as_tensor(batch.obs.active, device=values.device)[..., None]
        return Batch(logits=q, act=q.masked_fill(~legal, -torch.inf).argmax(-1).cpu().numpy(), state=state)

    def add_exploration_noise(self, act: Any, batch: Any) -> Any:
        epsilon = self.eps_training if self.is_within_training_step else self.eps_inference
        # Tianshou's users seed NumPy's global stream.
        explore(act, batch.obs.mask.astype(bool), np.random.random(act.shape), float(epsilon))  # noqa: NPY002
        return act


class TeamDQN(DQN):
    """Tianshou's DQN on the sum of the agents' values, with an optional regulariser.

    Args:
        regularizer: Called as by `QMIX`: `regularizer(step, q, actions, mix, legal=legal, valid=None)`.
        steps: Gives the environment steps so far, such as `lambda: collector.collect_step`.
        **options: Those of `DQN`. The `policy` is a `TeamQPolicy`.
    """

    def __init__(
        self,
        *,
        regularizer: Callable[..., Tensor] | None = None,
        steps: Callable[[], int] | None = None,
        **options: Any,
    ) -> None:
        if regularizer is not None and steps is None:
            raise InputError("a regularizer fades by environment steps: pass steps=lambda: collector.collect_step")
        super().__init__(**options)
        self._regularizer, self._steps = regularizer, steps

    def _target_q(self, buffer: Any, indices: np.ndarray) -> Tensor:
        following = Batch(obs=buffer[indices].obs_next, info=[None] * len(indices))
        online = self.policy(following)
        target = self.policy(following, model=self.model_old) if self.use_target_network else online
        best = torch.as_tensor((online if self.is_double else target).act, device=target.logits.device)
        return select(target.logits, best).sum(-1)

    def _update_with_batch(self, batch: Any) -> SimpleLossTrainingStats:
        self._periodically_update_lagged_network_weights()
        q = self.policy(batch).logits
        actions, mix = torch.as_tensor(batch.act, device=q.device).long(), SumMix()
        values, returns = mix(select(q, actions)), batch.returns.flatten()
        # With no Huber limit this is ½ error², as in QMIX, so that a regulariser's weight means the same in both.
        errors = functional.huber_loss(values, returns, reduction="none", delta=self.huber_loss_delta or torch.inf)
        loss = (errors * batch.pop("weight", 1.0)).mean()
        if self._regularizer is not None and self._steps is not None:
            legal = torch.as_tensor(batch.obs.mask, device=q.device).bool()
            loss = loss + self._regularizer(self._steps(), q, actions, mix, legal=legal, valid=None)
        batch.weight = (returns - values).detach()  # for prioritised replay
        self.optim.step(loss)
        return SimpleLossTrainingStats(loss=loss.item())


class _SharedMLP(nn.Module):
    def __init__(self, obs_size: int, n_agents: int, n_actions: int) -> None:
        super().__init__()
        self.layers = MLP(
            input_dim=obs_size + n_agents, output_dim=n_actions, hidden_sizes=(128, 128), flatten_input=False
        )

    def forward(self, obs: np.ndarray, state: Any = None, info: Any = None) -> tuple[Tensor, Any]:
        seen = torch.as_tensor(obs, device=next(self.parameters()).device).flatten(2)
        seen = seen / 255 if seen.dtype == torch.uint8 else seen
        indices = torch.eye(seen.shape[1], device=seen.device).expand(len(seen), -1, -1)
        return self.layers(torch.cat([seen, indices], -1)), state
