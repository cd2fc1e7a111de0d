"""Each copy's own random stream (SplitMix64), so that its episodes do not depend on the other copies."""

import numpy as np

from marlcurr.core.jit import helper
from marlcurr.envs.battle.records import Record


@helper
def uniform(battle: Record) -> float:
    """The next draw from [0, 1)."""
    battle.random += np.uint64(0x9E3779B97F4A7C15)
    bits = battle.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
