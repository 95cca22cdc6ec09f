"""Ranks quantised to 255 levels. Exactly 0, the missing value, is a level of its own."""

import numpy as np
from numba import njit, prange

from gkx.panel.design import Design

ZERO = 127
COUNT = 2 * ZERO + 1
# The midpoint of each level's ranks.
_POSITIVE = (np.arange(ZERO) + 0.5) / ZERO
VALUES = np.concatenate([-_POSITIVE[::-1], [0.0], _POSITIVE])


def quantise(design: Design, spare: int = 0) -> np.ndarray:
    """ZERO + sign(c)·⌈127|c|⌉ as (rows, P + spare) bytes; spare columns are the caller's."""
    levels = np.empty((design.n_rows, design.ranks.shape[1] + spare), dtype=np.uint8)
    _quantise(design.ranks, design.starts, design.offsets, levels)
    return levels


@njit(parallel=True, cache=True)
def _quantise(ranks: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for t in prange(len(starts)):
        for i in range(offsets[t + 1] - offsets[t]):
            row, levels = ranks[starts[t] + i], out[offsets[t] + i]
            for j in range(len(row)):
                distance = np.int32(np.ceil(abs(np.float64(row[j])) * ZERO))
                levels[j] = ZERO + distance if row[j] > 0 else ZERO - distance


@njit(parallel=True, cache=True)
def histograms(levels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many rows of each month have each level, as (columns, months, 255)."""
    counts = np.zeros((levels.shape[1], len(offsets) - 1, COUNT), dtype=np.int32)
    for t in prange(len(offsets) - 1):
        for i in range(offsets[t], offsets[t + 1]):
            for j in range(levels.shape[1]):
                counts[j, t, levels[i, j]] += 1
    return counts
