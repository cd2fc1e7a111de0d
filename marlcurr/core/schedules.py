"""Curves that fade from 1 to 0 as a fraction of their length goes by."""

import math
from collections.abc import Callable


def linear(progress: float) -> float:
    """A straight line, then zero."""
    return max(0.0, 1.0 - progress)


def cosine(progress: float) -> float:
    """Half a cosine wave, then zero."""
    return 0.5 * (1.0 + math.cos(math.pi * progress)) if progress < 1 else 0.0


def constant(progress: float) -> float:
    """No fading."""
    return 1.0


SCHEDULES: dict[str, Callable[[float], float]] = {"linear": linear, "cosine": cosine, "constant": constant}
