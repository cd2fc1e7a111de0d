"""Independent random streams from one seed."""

import zlib

import numpy as np

from marlcurr.core.errors import check_integer


def derive_seed(seed: int | None, purpose: str) -> int:
    """A 63-bit seed that shares nothing with those for other purposes. `None` draws a fresh one."""
    if seed is not None:
        check_integer("seed", seed, 0)
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()),))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1
