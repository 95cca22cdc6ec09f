"""Ranks quantised to 255 levels. Exactly 0, the missing value, is a level of its own."""

import numpy as np
from numba import njit, prange

from gkx.panel.design import Design

ZERO = 127
COUNT = 2 * ZERO + 1
# The midpoint of each level's ranks.
_POSITIVE = (np.arange(ZERO) + 0.5) / ZERO
VALUES = np.concatenate([-_POSITIVE[::-1], [0.0], _POSITIVE])
TILE = 256


def quantise(design: Design, spare: int = 0) -> np.ndarray:
    """ZERO + sign(c)·⌈127|c|⌉ as (P + spare, rows) bytes; the spare ones are the caller's."""
    levels = np.empty((design.ranks.shape[1] + spare, design.n_rows), dtype=np.uint8)
    _quantise(design.ranks, design.starts, design.offsets, levels)
    return levels


@njit(parallel=True, cache=True)
def _quantise(ranks: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    width = ranks.shape[1]
    for t in prange(len(starts)):
        tile = np.empty(TILE * width, dtype=np.uint8)
        for first in range(offsets[t], offsets[t + 1], TILE):
            size, start = min(TILE, offsets[t + 1] - first), starts[t] + first - offsets[t]
            values = ranks[start : start + size].reshape(-1)
            for n in range(len(values)):
                distance = np.int32(np.ceil(abs(np.float64(values[n])) * ZERO))
                tile[n] = ZERO + distance if values[n] > 0 else ZERO - distance
            for j in range(width):
                column = out[j, first : first + size]
                for i in range(size):
                    column[i] = tile[np.uint64(i * width + j)]


@njit(parallel=True, cache=True)
def histograms(levels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many rows of each month have each level, as (columns, months, 255)."""
    counts = np.zeros((len(levels), len(offsets) - 1, COUNT), dtype=np.int32)
    for j in prange(len(levels)):
        for t in range(len(offsets) - 1):
            for level in levels[j, offsets[t] : offsets[t + 1]]:
                counts[j, t, level] += 1
    return counts
