"""Shape checks and masked means that the losses share."""

from collections.abc import Sequence

import torch
from torch import Tensor

from marlcurr.core.errors import InputError


def check_shapes(shape: Sequence[int], **tensors: Tensor | None) -> None:
    """Refuse any of the named tensors that lacks exactly this shape, rather than let it broadcast."""
    for name, tensor in tensors.items():
        if tensor is not None and tensor.shape != tuple(shape):
            raise InputError(f"{name} must have shape {tuple(shape)}, got {tuple(tensor.shape)}")


def masked_mean(values: Tensor, valid: Tensor | None) -> Tensor:
    """The mean over the valid entries, or zero if there are none."""
    if valid is None:
        return values.mean()
    valid = valid.bool()
    return torch.where(valid, values, 0).sum() / valid.sum().clamp(min=1)
