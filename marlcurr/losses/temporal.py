"""Temporal-difference targets and errors."""

import torch
from torch import Tensor

from marlcurr.losses.tensors import check_shapes, masked_mean


@torch.no_grad()
def td_lambda_targets(
    rewards: Tensor, next_values: Tensor, terminated: Tensor, truncated: Tensor, *, gamma: float, td_lambda: float
) -> Tensor:
    """TD(λ) returns, G_t = r_t + γ(1 − d_t)[(1 − λ)V_{t+1} + λG_{t+1}], with no gradient.

    Episodes may follow one another along the time axis: a return never reaches past the end of its own.

    Args:
        rewards: [..., T].
        next_values: [..., T], the value of the observation that each step led to.
        terminated: [..., T], steps that ended the task. Nothing is added to their reward.
        truncated: [..., T], steps at which an episode was cut short. They bootstrap, as does the last step.
        gamma: The discount γ.
        td_lambda: λ, from one-step targets at 0 to Monte Carlo returns at 1.

    Returns:
        The targets, [..., T].
    """
    check_shapes(rewards.shape, next_values=next_values, terminated=terminated, truncated=truncated)
    ends = terminated.bool() | truncated.bool()
    ends[..., -1].fill_(True)  # an assignment would be a copy from the host
    carry = (~ends).to(next_values.dtype) * (gamma * td_lambda)
    returns = rewards + torch.where(terminated.bool(), 0, (gamma - carry) * next_values)
    # G_t = returns_t + carry_t · G_{t+1}. Doubling the span that each entry covers solves it in log T rounds.
    span, negligible = 1, torch.finfo(returns.dtype).eps ** 2
    while span < rewards.shape[-1] and (gamma * td_lambda) ** span > negligible:
        returns[..., :-span] += carry[..., :-span] * returns[..., span:]
        carry[..., :-span] = carry[..., :-span] * carry[..., span:]
        span *= 2
    return returns


def td_loss(values: Tensor, targets: Tensor, *, valid: Tensor | None = None) -> Tensor:
    """The mean of ½(value − target)² over the valid steps. All are [...]; no gradient reaches the targets."""
    check_shapes(values.shape, targets=targets, valid=valid)
    errors = values - targets.detach()
    return 0.5 * masked_mean((errors if valid is None else torch.where(valid.bool(), errors, 0)).square(), valid)
