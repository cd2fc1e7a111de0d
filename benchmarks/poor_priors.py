"""Policies that know nothing, as baselines and as priors that should do no harm."""

import marlcurr as mc
from marlcurr.priors.random_play import RandomPlay

__all__ = ["RandomPlay", "StandStill"]


class StandStill(mc.Policy):
    """The first legal action, which in a battle is to stop."""

    def identity(self):
        return "standing still"

    def actor(self, env, role=""):
        return lambda step, wanted: step.legal.argmax(-1)
