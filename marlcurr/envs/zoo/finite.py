"""Stopping NaN and infinity where they enter."""

import numpy as np

from marlcurr.core.errors import InputError
from marlcurr.core.jit import kernel
from marlcurr.core.spec import TeamSpec
from marlcurr.core.team import Step


def checked_finite(step: Step, spec: TeamSpec) -> Step:
    """`step`, if its observations, state and rewards are all finite."""
    if _all_finite(step.obs, step.state, step.reward):
        return step
    for what, values in (("observation", step.obs), ("reward", step.rewards)):
        for _, slot, *_ in np.argwhere(~np.isfinite(values)):
            raise InputError(f"{spec.name} gave {spec.agents[slot]} a NaN or infinite {what}")
    raise InputError(f"{spec.name} gave a NaN or infinite state or team reward")


@kernel
def _all_finite(obs: np.ndarray, state: np.ndarray, reward: np.ndarray) -> bool:
    faults = 0
    for value in obs.flat:
        faults += not np.isfinite(value)
    for value in state.flat:
        faults += not np.isfinite(value)
    for value in reward:
        faults += not np.isfinite(value)
    return faults == 0
