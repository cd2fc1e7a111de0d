"""Reaching into a stack of PettingZoo wrappers."""

import contextlib
import copy
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv


def layers(env: Any) -> list[Any]:
    """An environment and all those that it wraps, whatever each wrapper calls its inner one."""
    found = [env] if isinstance(env, ParallelEnv | AECEnv) else []
    for layer in found:
        for inner in vars(layer).values():
            if isinstance(inner, ParallelEnv | AECEnv) and not any(inner is known for known in found):
                found.append(inner)
    return found


def find_guides(env: Any) -> list[Any]:
    """The wrappers in a stack that let a prior act."""
    return [layer for layer in layers(env) if hasattr(type(layer), "guide_settings")]


@contextlib.contextmanager
def switched(guides: list[Any], show: bool, guiding: bool) -> Iterator[None]:
    """Make the episode that starts within show its guided steps, or have none."""
    before = [(guide.show_guided, guide.guiding) for guide in guides]
    for guide in guides:
        guide.show_guided, guide.guiding = guide.show_guided or show, guide.guiding and guiding
    try:
        yield
    finally:
        for guide, switches in zip(guides, before, strict=True):
            guide.show_guided, guide.guiding = switches


@contextlib.contextmanager
def generators_kept(env: Any) -> Iterator[None]:
    """Put back the random generators that the layers hold, so that their owner's episodes go on as they would have."""
    kinds = np.random.Generator | np.random.RandomState | random.Random
    held = [
        (layer, name, copy.deepcopy(each))
        for layer in layers(env)
        for name, each in vars(layer).items()
        if isinstance(each, kinds)
    ]
    try:
        yield
    finally:
        for layer, name, generator in held:
            setattr(layer, name, generator)
