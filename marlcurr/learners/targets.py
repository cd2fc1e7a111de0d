"""Target networks."""

import copy
from typing import Any, TypeVar

import torch
from torch import nn

Network = TypeVar("Network", bound=nn.Module)


class Follower:
    """Keeps frozen copies of networks, and moves them towards their originals."""

    def __init__(self) -> None:
        self._pairs: tuple[Any, Any] = [], []

    def follow(self, online: Network) -> Network:
        """A new copy of `online`."""
        target = copy.deepcopy(online).requires_grad_(False)
        for weights, network in zip(self._pairs, (target, online), strict=True):
            weights += network.parameters()
        return target

    @torch.no_grad()
    def copy(self) -> None:
        """Take on the originals' weights."""
        torch._foreach_copy_(*self._pairs)

    @torch.no_grad()
    def average(self, share: float) -> None:
        """Move by this share of the way."""
        torch._foreach_lerp_(*self._pairs, share)
