"""Cross-sectional ranks."""

import numpy as np

# Columns are ranked in groups of about this many cells, whose temporaries stay in the cache.
GROUP_CELLS = 1 << 16


def rank_month(values: np.ndarray) -> np.ndarray:
    """Each column of (stocks, P) `values` as 2·rank/(n + 1) − 1 in float32, over its n finite ones.

    Ties share their average rank. A value that is NaN or infinite is missing, and gets 0.
    """
    ranks = np.empty_like(values, np.float32)
    step = max(1, GROUP_CELLS // len(values))
    for first in range(0, values.shape[1], step):
        group = np.s_[:, first : first + step]
        ranks[group] = _rank_rows(values[group].T.copy()).T
    return ranks


def _rank_rows(values: np.ndarray) -> np.ndarray:
    """The ranks within each row of a C-ordered array, which is overwritten."""
    size, observed = values.shape[1], np.isfinite(values)
    # Missing values sort last, as infinity. `fmin` sets nearly all, far faster than a mask does.
    np.fmin(values, np.inf, out=values)
    values[~(values > -np.inf)] = np.inf
    order, ordered = _sorted(values)

    # A run of equal values at the places a to b − 1 has twice the average rank a + b + 1.
    begins = np.ones(values.size + 1, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=begins[:-1].reshape(values.shape)[:, 1:])
    edges = np.flatnonzero(begins)
    doubled = (edges[:-1] + edges[1:]).repeat(np.diff(edges)).reshape(values.shape)
    count = observed.sum(axis=1, keepdims=True)
    # In whole numbers the median is exactly 0, and a reversed order gives exactly the negative.
    doubled -= count + np.arange(0, 2 * values.size, 2 * size)[:, None]
    doubled *= ordered < np.inf
    ranks = np.empty(values.size, np.float32)
    ranks[order] = np.divide(doubled, count + 1, dtype=np.float32)
    return ranks.reshape(values.shape)


def _sorted(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat positions that sort each row, and the sorted values. There must be no NaN.

    NumPy's SIMD sort is three times as fast as its argsort, and more among ties. So each value
    becomes an integer of the same order, whose last bits then make way for its position.
    """
    size, bits = values.shape[1], values.view(np.int64)
    last = (1 << size.bit_length()) - 1
    order = bits >> 63
    order &= np.iinfo(np.int64).max
    order ^= bits
    order &= ~last
    order |= np.arange(size)
    order.sort(axis=1)
    order &= last
    order += np.arange(0, values.size, size)[:, None]
    ordered = values.take(order)
    # Values that differ only in those bits may be out of order.
    for row in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):
        exact = ordered[row].argsort()
        order[row], ordered[row] = order[row, exact], ordered[row, exact]
    return order, ordered
