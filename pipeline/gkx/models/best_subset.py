"""The best subset of every size, by branch and bound on the tree of dropped columns.

A node is an ordered set of features whose first k are fixed. Its triangular factor gives the fit of
all its leading subsets at once. Child j drops feature j and fixes those before it. No subset below
a node explains more than the node's whole set, so a child is skipped if that cannot beat the
smallest record that it could reach. Useful features are put first: the large branches then lack
one, and are cut at once.
"""

import numpy as np
from numba import njit

from gkx.models import stepwise

MAX_CANDIDATES = 60
# Rotated entries after which the search gives up. This many take about ten seconds.
MAX_WORK = 6e9
# It keeps the factor of a singular design finite, and moves no other choice.
RIDGE = 1e-12
# With fewer free features than this, putting them in order costs more than it saves.
ORDERED_FROM = 14


def search(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """As the searches of `stepwise`, but exact. Each subset is in ascending order."""
    count = len(covariance)
    if count > MAX_CANDIDATES:
        raise ValueError(_refusal(f"it takes at most {MAX_CANDIDATES}", count))
    greedy = stepwise.hybrid(correlation, covariance, most)
    best = np.array([np.sum(1 << np.array(subset, dtype=np.int64)) for subset in greedy])
    explained = np.array([_explained(correlation, covariance, subset) for subset in greedy])
    if count > 1:
        root = np.zeros((count, count + 1))
        root[:, :-1] = np.linalg.cholesky(correlation + RIDGE * np.eye(count)).T
        root[:, -1] = np.linalg.solve(root[:, :-1].T, covariance)
        if not _search(root, best, explained * (1 + stepwise.TIE), MAX_WORK):
            raise ValueError(_refusal("too many of their subsets fit about equally well", count))
    return [np.flatnonzero(members >> np.arange(count) & 1).tolist() for members in best]


def _refusal(reason: str, count: int) -> str:
    return (
        f"best subset selection cannot finish on {count:,} candidates: {reason}. Keep to about 40, "
        "by naming fewer or with screen=30, or use forward or stepwise selection"
    )


def _explained(correlation: np.ndarray, covariance: np.ndarray, subset: list[int]) -> float:
    own = covariance[subset]
    return float(own @ np.linalg.solve(correlation[np.ix_(subset, subset)], own))


@njit(cache=True)
def _search(root: np.ndarray, best: np.ndarray, records: np.ndarray, budget: float) -> bool:
    """Improve the `best` subsets, given as bits, on the variance that they explain. The arrays
    hold a node per level: its free features' rows of the factor, with the target's column last."""
    count, most = len(root), len(best) - 1
    factors, names = np.zeros((count, count, count + 1)), np.empty((count, count), dtype=np.int64)
    # Over the leading subsets: the explained variance, and the features as bits.
    sums, members = np.zeros((count, count + 1)), np.zeros((count, count + 1), dtype=np.int64)
    state = np.zeros((count, 3), dtype=np.int64)  # fixed features, free ones, and the next child
    for i in range(count):
        names[0, i] = i
        for j in range(count + 1):
            factors[0, i, j] = root[i, j]
    state[0, 1], level, work, entered = count, 0, 0.0, True
    while level >= 0 and work < budget:
        fixed, free = state[level, 0], state[level, 1]
        factor, own = factors[level], names[level]
        if entered:
            if free >= ORDERED_FROM:
                work += _order(factor, own, free)
            for i in range(free):
                sums[level, i + 1] = sums[level, i] + factor[i, free] ** 2
                members[level, i + 1] = members[level, i] | 1 << own[i]
                size = fixed + i + 1
                if size <= most and sums[level, i + 1] > records[size]:
                    records[size], best[size] = sums[level, i + 1], members[level, i + 1]
            state[level, 2], entered = min(free - 2, most - fixed - 1), False
        j = state[level, 2]
        state[level, 2] -= 1
        # Records rise with the size, so the smallest subset of a child is the easiest to beat.
        if j < 0:
            level -= 1
        elif sums[level, free] > records[fixed + j + 1]:
            child, left = factors[level + 1], free - j - 1
            lost = _drop(factor, j, free, child)
            work += left * (left + 20)
            if sums[level, free] - lost > records[fixed + j + 1]:
                for i in range(left):
                    names[level + 1, i] = own[j + 1 + i]
                sums[level + 1, 0], members[level + 1, 0] = sums[level, j], members[level, j]
                level, entered = level + 1, True
                state[level, 0], state[level, 1] = fixed + j, left
    return level < 0


@njit(fastmath=True, cache=True)
def _drop(factor: np.ndarray, j: int, free: int, out: np.ndarray) -> float:
    """Write the factor of the features after j, without j. Return the explained variance lost."""
    left, carried = free - j - 1, out[-1]
    for n in range(left + 1):
        carried[n] = factor[j, j + 1 + n]
    for i in range(left):
        row = factor[j + 1 + i, j + 1 :]
        scale = 1 / np.sqrt(carried[i] ** 2 + row[i] ** 2)
        cosine, sine = row[i] * scale, carried[i] * scale
        for n in range(i, left + 1):
            out[i, n] = cosine * row[n] + sine * carried[n]
            carried[n] = cosine * carried[n] - sine * row[n]
    return carried[left] ** 2


@njit(fastmath=True, cache=True)
def _order(factor: np.ndarray, names: np.ndarray, free: int) -> float:
    """Sort the features by what dropping each would lose, swapping neighbours. Return the work."""
    lost, scratch = np.empty(free), np.empty_like(factor)
    for j in range(free):
        lost[j] = _drop(factor, j, free, scratch)
    swaps = 0
    for first in range(1, free):
        j = first
        while j > 0 and lost[j] > lost[j - 1]:
            lost[j], lost[j - 1], names[j], names[j - 1] = (
                lost[j - 1],
                lost[j],
                names[j - 1],
                names[j],
            )
            factor[j, j - 1] = 0.0
            for i in range(j + 1):
                factor[i, j], factor[i, j - 1] = factor[i, j - 1], factor[i, j]
            upper, lower = factor[j - 1], factor[j]
            scale = 1 / np.sqrt(upper[j - 1] ** 2 + lower[j - 1] ** 2)
            cosine, sine = upper[j - 1] * scale, lower[j - 1] * scale
            for n in range(j - 1, free + 1):
                upper[n], lower[n] = (
                    cosine * upper[n] + sine * lower[n],
                    cosine * lower[n] - sine * upper[n],
                )
            j, swaps = j - 1, swaps + 1
    return free * (free * (free / 3 + 10) + 2 * swaps)
