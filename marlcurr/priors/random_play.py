"""Acting at random: the level that any prior has to beat."""

import numpy as np

from marlcurr.core.policy import Actor, Policy
from marlcurr.core.team import TeamEnv
from marlcurr.networks.bounds import ActionBounds


class RandomPlay(Policy):
    """Uniform over the legal actions, or within the bounds. A value with no bound runs from −1 to 1."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def identity(self) -> str:
        return "random play"

    def actor(self, env: TeamEnv, role: str = "the policy") -> Actor:
        generator = np.random.default_rng(self._seed)
        if not env.spec.continuous:
            return lambda step, wanted: (generator.random(step.legal.shape) * step.legal).argmax(-1)
        bounds = ActionBounds(env.spec, "random play", needs_bounds=False)
        return lambda step, wanted: bounds.to_task(generator.uniform(-1, 1, step.action.shape))
