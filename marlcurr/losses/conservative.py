"""Counterfactual conservative Q-learning (Shao et al., 2023)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from marlcurr.core.errors import InputError, check_number
from marlcurr.losses.tensors import check_shapes, masked_mean

Mix = Callable[[Tensor], Tensor]
"""A differentiable function from per-agent values [..., N] to team values [...]."""

_PROBABILITY_FLOOR = 1e-5  # keeps the divergence from the behaviour policy finite
_STRENGTH, _TEMPERATURE, _LEAST_DEVIATION = 2.0, 0.02, 1e-6


def cfcql(
    q: Tensor,
    actions: Tensor,
    mix: Mix,
    *,
    legal: Tensor | None = None,
    valid: Tensor | None = None,
    tau: float = 0.0,
    behaviour: Tensor | None = None,
) -> Tensor:
    """The CFCQL penalty: the mean over valid steps of Σ_i λ_i · logsumexp_u C_i(u) − Q_tot.

    C_i(u) is the team's value with agent i's action replaced by u, and u runs over its legal actions.

    Args:
        q: [..., N, A], each agent's action values.
        actions: [..., N], the actions taken.
        mix: From per-agent values [..., N] to team values [...]. It is given only that shape, N·A + 1 times. If
            it has a method `advantages(chosen, changes, legal)`, as the library's mixers do, one call to that
            gives every C_i(u) − Q_tot instead, with −∞ where u is not legal.
        legal: [..., N, A]. A slot with no legal action holds no agent, and has no weight.
        valid: [...], the steps that count.
        tau: τ in λ = softmax_i(τ · KL(softmax C_i ‖ behaviour_i)). At 0 all agents weigh the same.
        behaviour: [..., N, A], the behaviour policy's probabilities. Needed unless τ is 0.

    Returns:
        A scalar, which is never negative if the actions taken were legal.
    """
    _check(q, actions, legal, valid, tau, behaviour)
    return _penalty(q, actions, mix, legal, valid, tau, behaviour)


def scaled_cfcql(
    q: Tensor, actions: Tensor, mix: Mix, *, legal: Tensor | None = None, valid: Tensor | None = None
) -> Tensor:
    """CFCQL in the task's own units, so that a weight of 1 suits any scale of reward. The arguments are `cfcql`'s.

    With s the deviation of Q_tot over the valid steps, it is 2·s·T times the `cfcql` of Q_tot / T, for T = s / 50.
    The published loss has T = 1, and opens gaps of several T between actions, which TD learning must later close.
    """
    _check(q, actions, legal, valid, 0, None)
    with torch.no_grad():
        total = _total(q.gather(-1, actions.long()[..., None]).squeeze(-1), mix)
        deviation = masked_mean((total - masked_mean(total, valid)).square(), valid).sqrt().clamp(min=_LEAST_DEVIATION)
    temperature = _TEMPERATURE * deviation
    return _STRENGTH * deviation * temperature * _penalty(q, actions, mix, legal, valid, 0, None, temperature)


scaled_cfcql.graph_safe = True  # type: ignore[attr-defined]


def _penalty(
    q: Tensor,
    actions: Tensor,
    mix: Mix,
    legal: Tensor | None,
    valid: Tensor | None,
    tau: float,
    behaviour: Tensor | None,
    temperature: Tensor | None = None,
) -> Tensor:
    legal = torch.ones_like(q, dtype=torch.bool) if legal is None else legal.bool()
    fused = getattr(mix, "penalties", None) if tau == 0 else None
    if fused and (penalties := fused(q, actions.long(), legal, valid, temperature)) is not None:
        return masked_mean(penalties, valid)
    if valid is not None:
        legal = legal & valid.bool()[..., None, None].expand_as(q).contiguous()  # `&` broadcasts slowly
    advantages = _advantages(q, actions.long(), mix, legal)
    logits = advantages if temperature is None else advantages / temperature
    soft_maxima, present = _logsumexp(logits)
    return masked_mean((_agent_weights(logits.detach(), present, tau, behaviour) * soft_maxima).sum(-1), valid)


def _advantages(q: Tensor, actions: Tensor, mix: Mix, legal: Tensor) -> Tensor:
    """C_i(u) − Q_tot, [..., N, A]; −∞ where u is not legal."""
    chosen = q.gather(-1, actions[..., None])
    changes = q + -chosen  # a subtraction's gradient would negate the larger tensor
    chosen = chosen.squeeze(-1)
    if hasattr(mix, "advantages"):
        return mix.advantages(chosen, changes, legal)
    total = _total(chosen, mix)
    agents = torch.eye(q.shape[-2], dtype=q.dtype, device=q.device)
    columns = [mix(chosen + agent * change) for agent in agents for change in changes.where(legal, 0).unbind(-1)]
    return torch.where(legal, torch.stack(columns, -1).view_as(q) - total[..., None, None], -math.inf)


def _total(chosen: Tensor, mix: Mix) -> Tensor:
    total = mix(chosen)
    check_shapes(chosen.shape[:-1], **{"the result of mix": total})
    return total


def _logsumexp(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Over the last axis, and which rows are not all −∞. Those that are give 0, where torch's gradient is NaN."""
    largest = logits.detach().amax(-1)
    present = largest != -math.inf
    largest = largest.where(present, 0)
    powers = ((logits - largest[..., None]) * math.log2(math.e)).exp2()  # `exp` of −∞ takes 30 times as long
    return largest + powers.sum(-1).where(present, 1).log(), present


def _agent_weights(logits: Tensor, present: Tensor, tau: float, behaviour: Tensor | None) -> Tensor:
    """λ, [..., N], with no gradient."""
    if behaviour is None or tau == 0:
        return present.to(logits.dtype) / present.sum(-1, keepdim=True).clamp(min=1)
    policy = logits.softmax(-1)
    divergence = torch.xlogy(policy, policy / behaviour.detach().clamp(min=_PROBABILITY_FLOOR)).sum(-1)
    return torch.where(present, (tau * divergence).masked_fill(~present, -math.inf).softmax(-1), 0)


def _check(
    q: Tensor, actions: Tensor, legal: Tensor | None, valid: Tensor | None, tau: float, behaviour: Tensor | None
) -> None:
    if q.ndim < 2:
        raise InputError(f"q must have shape [..., agents, actions], got {tuple(q.shape)}")
    check_shapes(q.shape, legal=legal, behaviour=behaviour)
    check_shapes(q.shape[:-1], actions=actions)
    check_shapes(q.shape[:-2], valid=valid)
    check_number("tau", tau)
    if tau != 0 and behaviour is None:
        raise InputError("tau weighs agents by their distance from the behaviour policy, so it needs behaviour=")
