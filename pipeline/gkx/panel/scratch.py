"""Raw characteristics on disk, between reading them in any order and ranking them by month."""

from itertools import pairwise
from pathlib import Path

import numpy as np


class Scratch:
    """A file of float64 rows, `width` numbers each. A row's place is its position in the file."""

    def __init__(self, path: Path, width: int) -> None:
        self.path, self._width, self._length = path, width, 0

    def __len__(self) -> int:
        return self._length

    def append(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Add C-ordered rows, and return their places.

        Rows of one group are stored together, so that a file sorted by stock still gives a month
        back in one read per batch and not one per row.
        """
        places = np.arange(self._length, self._length + len(values), dtype=np.uint32)
        if (groups[1:] < groups[:-1]).any():
            order = groups.argsort(kind="stable")
            values, places = values[order], places[order.argsort()]
        with self.path.open("ab") as file:
            file.write(values.ravel().data)
        self._length += len(values)
        return places

    def read(self, places: np.ndarray) -> np.ndarray:
        """The rows at these places. Several threads may read at once."""
        ascending, inverse = np.unique(places, return_inverse=True)
        breaks = np.flatnonzero(np.diff(ascending) > 1) + 1
        values = np.empty((len(ascending), self._width))
        if not values.size:
            return values[inverse]
        # Not mapped: the system would bring in the neighbours of every scattered row as well.
        with self.path.open("rb") as file:
            for first, end in pairwise([0, *breaks.tolist(), len(values)]):
                file.seek(int(ascending[first]) * values.strides[0])
                file.readinto(values[first:end].data)
        return values[inverse]
