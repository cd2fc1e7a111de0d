"""Memory for arrays that are dropped in the order they came.

On the heap, episodes of many lengths leave holes that grow for millions of steps.
"""

import mmap

import numpy as np

_SHELF_BYTES, _ALIGNMENT = 1 << 22, 8


class Shelves:
    """Lays arrays end to end in large blocks. A block goes back to the system with the last array in it."""

    def __init__(self) -> None:
        self._room = np.empty(0, np.uint8)

    def keep(self, array: np.ndarray) -> np.ndarray:
        """A copy of `array`."""
        size = -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        if size > len(self._room):
            self._room = np.frombuffer(mmap.mmap(-1, max(size, _SHELF_BYTES), access=mmap.ACCESS_COPY), np.uint8)
        kept, self._room = np.ndarray(array.shape, array.dtype, self._room), self._room[size:]
        kept[...] = array
        return kept
