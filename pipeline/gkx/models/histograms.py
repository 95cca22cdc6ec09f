"""The kernels of the factored grower: histograms of a node's rows, and the best split in them.

A node is given as `rows`, ascending; `pairs`, their (w, w·y) as whole numbers; and `bounds`, where
each month begins in both. Whole numbers add up exactly in any order, so equal splits have equal
gains, a sibling's histogram is an exact difference, and the number of threads changes nothing.
Threads take months in turn, because later months are larger.
"""

import numpy as np
from numba import njit, prange

# Numba's cache watches only this file. It is compiled with simd.py b65de413.
from gkx.models.simd import add_lanes

BINS = 256
# Features and columns that are counted together. Their updates overlap even where most rows share
# a bin, and their histograms fit the fastest cache.
GROUP, BLOCK = 4, 8
# With fewer rows than this in a month, counting by level saves nothing.
FEW_ROWS = 40
# Means that differ by less than this share of themselves differ by rounding error.
NOISE = 1e-9


@njit(cache=True)
def midway(below: int, above: int) -> int:
    """The middle one of the thresholds that part two bins. A flag's two ranks shift from month to
    month, and a threshold at the edge of the gap between them would misroute it."""
    return (below + above - 1) // 2


@njit(cache=True)
def _best_split(sums: np.ndarray, total: np.ndarray, least: int, out: np.ndarray) -> float:
    """The greatest fall in squared error, times the node's weight, in a (bins, 2) histogram. Each
    side has at least the weight `least`. `out` gets the threshold and the left side's pair."""
    best, weight, value, below = 0.0, 0, 0, 0
    for above in range(len(sums)):
        if sums[above, 0] > 0:
            left, right = float(weight), float(total[0] - weight)
            lower, upper = value * right, (total[1] - value) * left
            square = (lower - upper) ** 2
            if square > best * (left * right) and abs(lower - upper) > NOISE * abs(lower):
                gain = square / (left * right)
                if gain > best and least <= weight <= total[0] - least:
                    best = gain
                    out[0], out[1], out[2] = midway(below, above), weight, value
            weight, value, below = weight + sums[above, 0], value + sums[above, 1], above
    return best


@njit(parallel=True, cache=True)
def search_drawn(
    levels: np.ndarray,
    tables: np.ndarray,
    sources: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    pairs: np.ndarray,
    bounds: np.ndarray,
    total: np.ndarray,
    least: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the `_best_split` of a few features, each counted from its own bins."""
    count = len(columns)
    sums = np.empty((threads, -(-count // GROUP) * GROUP, BINS, 2), dtype=np.int64)
    for thread in prange(threads):
        own = sums[thread]
        _clear(own.reshape(-1))
        for t in range(np.int64(thread), len(tables), threads):
            part = slice(bounds[t], bounds[t + 1])
            for first in range(0, count, GROUP):
                features = sources[first:], columns[first:]
                _count_bins(levels, tables[t], *features, rows[part], pairs[part], own[first:])
    gains, splits = np.empty(count), np.empty((count, 3), dtype=np.int64)
    for n in prange(count):
        for other in range(1, threads):
            for at in range(0, 2 * BINS, 8):
                add_lanes(sums[0, n], at, sums[other, n], at, 8)
        gains[n] = _best_split(sums[0, n], total, least, splits[n])
    return gains, splits


@njit(cache=True)
def _count_bins(
    levels: np.ndarray,
    tables: np.ndarray,
    sources: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    pairs: np.ndarray,
    sums: np.ndarray,
) -> None:
    last = len(columns) - 1
    b, c, d = min(1, last), min(2, last), min(3, last)
    column = levels[columns[0]], levels[columns[b]], levels[columns[c]], levels[columns[d]]
    table = tables[sources[0]], tables[sources[b]], tables[sources[c]], tables[sources[d]]
    for i in range(len(rows)):
        row = rows[i]
        found = (
            table[0][column[0][row]],
            table[1][column[1][row]],
            table[2][column[2][row]],
            table[3][column[3][row]],
        )
        for n in range(GROUP):
            add_lanes(sums, 2 * (n * BINS + found[n]), pairs, 2 * i, 2)


@njit(cache=True)
def _clear(values: np.ndarray) -> None:
    for n in range(len(values)):
        values[n] = 0


@njit(parallel=True, cache=True)
def count_all(
    levels: np.ndarray,
    tables: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the (blocks, K, BINS, BLOCK) histograms of one of the pair, for every term × column.

    A month's rows are counted once per column, by level. Within the month a level decides the bin
    of each of the K products, for all columns alike, so whole rows of counts are added to theirs.
    """
    for block in prange(len(out)):
        month = np.empty(BINS * BLOCK, dtype=np.int64)
        columns = levels[block * BLOCK : (block + 1) * BLOCK]
        _clear(out[block].reshape(-1))
        for t in range(len(tables)):
            part = slice(bounds[t], bounds[t + 1])
            if bounds[t + 1] - bounds[t] < FEW_ROWS:
                for k in range(out.shape[1]):
                    _count_few(columns, tables[t, k], rows[part], values[part], out[block, k])
                continue
            _count_levels(columns, rows[part], values[part], month)
            for k in range(out.shape[1]):
                sums, table = out[block, k], tables[t, k]
                for level in range(BINS - 1):
                    add_lanes(sums, table[level] * BLOCK, month, level * BLOCK, BLOCK)


@njit(cache=True)
def _count_few(
    columns: np.ndarray, table: np.ndarray, rows: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(rows)):
        for n in range(len(columns)):
            out[table[columns[n, rows[i]]], n] += values[i]


@njit(cache=True)
def _count_levels(
    columns: np.ndarray, rows: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    _clear(out)
    last = len(columns) - 1
    for i in range(len(rows)):
        row, value = rows[i], values[i]
        for n in range(BLOCK):
            out[np.uint64(columns[np.uint64(min(n, last)), row] * BLOCK + n)] += value


@njit(parallel=True, cache=True)
def search_all(
    sums: np.ndarray, sources: np.ndarray, columns: np.ndarray, total: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the `_best_split` of each feature, from `count_all` of both of the pair."""
    gains, splits = np.empty(len(columns)), np.empty((len(columns), 3), dtype=np.int64)
    for n in prange(len(columns)):
        block, lane = divmod(np.int64(columns[n]), BLOCK)
        dummy = np.int64(sources[n]) - sums.shape[2]
        if dummy < 0:
            gains[n] = _best_split(sums[:, block, sources[n], :, lane].T, total, least, splits[n])
        else:
            # The constant's bins are the levels, and this column's levels are the industries.
            both = np.empty((2, 2), dtype=np.int64)
            for side in range(2):
                both[1, side] = sums[side, block, 0, dummy, lane]
                both[0, side] = total[side] - both[1, side]
            gains[n] = _best_split(both[:, :], total, least, splits[n])
    return gains, splits
