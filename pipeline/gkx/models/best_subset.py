"""The best subset of every size, by branch and bound on the tree of dropped columns.

A node is an ordered set of features, of which the first are fixed. The triangular factor of the
free ones gives the fit of all its leading subsets at once. Child j drops free feature j and fixes
those before it. Useful features are put first, so that the large branches lack one.

With the slopes b and the inverse correlations A of the free features, dropping a set D loses
b_Dᵀ(A_DD)⁻¹b_D of the explained variance. That is at least the largest single loss b_i²/A_ii, and,
by Gershgorin's theorem, at least the sum of the single losses, each divided by the absolute sum of
its row of A scaled to a unit diagonal. A child is entered only for the sizes at which these bounds
leave it a chance of the record.
"""

import numpy as np
from numba import njit

from gkx.models import stepwise
from gkx.models.standardised import SINGULAR

MAX_CANDIDATES = 60
# Arithmetic after which the search gives up. This much takes about ten seconds.
MAX_WORK = 3e10


def search(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """As the searches of `stepwise`, but exact. Each subset is in ascending order."""
    count = len(covariance)
    if count > MAX_CANDIDATES:
        raise ValueError(_refusal(f"it takes at most {MAX_CANDIDATES}", count))
    greedy = stepwise.hybrid(correlation, covariance, most)
    fitted = stepwise.Fitted(correlation, covariance, count)
    best, records = np.zeros(len(greedy), dtype=np.int64), np.zeros(len(greedy))
    for size, subset in enumerate(greedy):
        fitted.become(subset)
        best[size], records[size] = sum(1 << feature for feature in subset), fitted.explained
    if count > 1 and not _search(_root(correlation, covariance), best, records, MAX_WORK):
        raise ValueError(_refusal("too many of their subsets fit about equally well", count))
    return [np.flatnonzero(members >> np.arange(count) & 1).tolist() for members in best]


def _refusal(reason: str, count: int) -> str:
    return (
        f"best subset selection cannot finish on {count:,} candidates: {reason}. Name fewer, use "
        "stepwise selection, or search among the first 30 of forward selection: screen=30, in a "
        "study model.best_subset.screen=30"
    )


def _root(correlation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The factor of all features, then the target's column. A singular design's flat directions
    get a trace of variance, which keeps the factor invertible and explains nothing."""
    values, vectors = np.linalg.eigh(correlation)
    roots = np.sqrt(np.maximum(values, SINGULAR))
    target = (covariance @ vectors) / roots * (values > SINGULAR)
    return np.array(np.linalg.qr(np.column_stack([(vectors * roots).T, target]), "r"), order="C")


@njit(cache=True)
def _search(root: np.ndarray, best: np.ndarray, records: np.ndarray, budget: float) -> bool:
    """Improve the `best` subsets and the variance that they explain. Sets of features and of sizes
    are the bits of an integer. The arrays hold one node per level."""
    count, margin = len(root), 1 + stepwise.TIE
    factors, names = np.zeros((count, count, count + 1)), np.empty((count, count), dtype=np.int64)
    # Of the leading subsets: the explained variance, and the features.
    sums, members = np.zeros((count, count + 1)), np.zeros((count, count + 1), dtype=np.int64)
    bounds, scratch = np.empty((count, count, count)), np.empty((3, count + 1, count + 1))
    # The fixed features, the free ones, the next child and the sizes that have a chance.
    state = np.zeros((count, 4), dtype=np.int64)
    for i in range(count):
        names[0, i] = i
        for j in range(count + 1):
            factors[0, i, j] = root[i, j]
    state[0, 1], state[0, 3] = count, (1 << len(best)) - 1
    level, work, entered = 0, 0.0, True
    while level >= 0 and work < budget:
        fixed, free, j, sizes = state[level]
        factor, own = factors[level], names[level]
        if entered:
            _order_and_bound(factor, own, free, scratch, bounds[level])
            for i in range(free):
                sums[level, i + 1] = sums[level, i] + factor[i, free] ** 2
                members[level, i + 1] = members[level, i] | 1 << own[i]
                size = fixed + i + 1
                if size < len(best) and sums[level, i + 1] > margin * records[size]:
                    records[size], best[size] = sums[level, i + 1], members[level, i + 1]
            j, entered, work = free - 2, False, work + (free + 8) ** 3
        state[level, 2] = j - 1
        if j < 0:
            level -= 1
            continue
        left, chances = free - j - 1, 0
        for dropped in range(left):
            size, most = fixed + free - 1 - dropped, sums[level, free] - bounds[level, j, dropped]
            if sizes >> size & 1 and most > margin * records[size]:
                chances |= 1 << size
        if chances:
            _drop(factor, j, free, factors[level + 1])
            for i in range(left):
                names[level + 1, i] = own[j + 1 + i]
            sums[level + 1, 0], members[level + 1, 0] = sums[level, j], members[level, j]
            level, entered = level + 1, True
            state[level, 0], state[level, 1], state[level, 3] = fixed + j, left, chances
    return level < 0


@njit(inline="always")
def _rotate(upper: np.ndarray, lower: np.ndarray, first: int, stop: int) -> None:
    """Turn two rows so that the lower one is 0 in column `first`."""
    scale = 1 / np.sqrt(upper[first] ** 2 + lower[first] ** 2)
    cosine, sine = upper[first] * scale, lower[first] * scale
    for n in range(first, stop):
        high, low = upper[n], lower[n]
        upper[n], lower[n] = cosine * high + sine * low, cosine * low - sine * high


@njit(fastmath=True, cache=True)
def _drop(factor: np.ndarray, j: int, free: int, out: np.ndarray) -> None:
    """Write the factor of the features after j, without j."""
    left = free - j - 1
    for i in range(left + 1):
        for n in range(max(i - 1, 0), left + 1):
            out[i, n] = factor[j + i, j + 1 + n]
    for i in range(left):
        _rotate(out[i], out[i + 1], i, left + 1)


@njit(fastmath=True, cache=True)
def _order_and_bound(
    factor: np.ndarray, names: np.ndarray, free: int, scratch: np.ndarray, bounds: np.ndarray
) -> None:
    """Sort the features by their single losses. Fill ``bounds[j, d]`` with the least that is lost
    by dropping feature j and d of the later ones."""
    inverse, related = scratch[0], scratch[1]
    lost, totals, shares, place = scratch[2, 0], scratch[2, 1], scratch[2, 2], np.arange(free)
    # Row i of the factor's inverse, followed by minus the slope; and then A from their products.
    for i in range(free - 1, -1, -1):
        row = inverse[i]
        for n in range(i, free):
            row[n] = n == i
        row[free] = -factor[i, free]
        for k in range(i + 1, free):
            for n in range(k, free + 1):
                row[n] -= factor[i, k] * inverse[k, n]
        for n in range(i, free + 1):
            row[n] /= factor[i, i]
        for k in range(i, free):
            total = 0.0
            for n in range(k, free):
                total += row[n] * inverse[k, n]
            related[i, k] = total
        lost[i], totals[i] = row[free] ** 2 / related[i, i], 1 / np.sqrt(related[i, i])
        for k in range(i + 1, free):
            related[i, k] = related[k, i] = abs(related[i, k]) * totals[i] * totals[k]

    for first in range(1, free):
        j = first
        while j > 0 and lost[j] > lost[j - 1]:
            lost[j], lost[j - 1] = lost[j - 1], lost[j]
            names[j], names[j - 1] = names[j - 1], names[j]
            place[j], place[j - 1] = place[j - 1], place[j]
            factor[j, j - 1] = 0.0
            for i in range(j + 1):
                factor[i, j], factor[i, j - 1] = factor[i, j - 1], factor[i, j]
            _rotate(factor[j - 1], factor[j], j - 1, free + 1)
            j -= 1

    # Child j can drop only features from j on, so only those count in the sums of the rows.
    for j in range(free - 1, -1, -1):
        totals[j] = 1.0
        for done, i in enumerate(range(free - 1, j, -1)):
            totals[i] += related[place[j], place[i]]
            totals[j] += related[place[j], place[i]]
            share, at = lost[i] / totals[i], done
            while at > 0 and shares[at - 1] > share:
                shares[at], at = shares[at - 1], at - 1
            shares[at] = share
        total = lost[j] / totals[j]
        for dropped in range(free - j - 1):
            bounds[j, dropped] = max(total, lost[j])
            total += shares[dropped]
