"""Rank correlations between columns with missing values, from sums that add up over months."""

import numpy as np

from gkx.panel.ranks import rank_month

LEAST_PAIRS = 30


def sums_of_ranks(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Σxy, Σx², Σy² and the degrees of freedom in each of some samples.

    The (samples, rows, columns) inputs give (samples, 4, first's columns, second's columns). x and
    y are each column's centred ranks, and the sums run over the rows that have both.
    """
    both = np.concatenate([first, second], axis=2).swapaxes(1, 2).copy()
    ranks = rank_month(both.reshape(-1, both.shape[2]).T).T.reshape(both.shape)
    parts = ranks, np.isfinite(both).astype(np.float32)
    (x, y), (has_x, has_y) = (np.split(part, [first.shape[2]], axis=1) for part in parts)
    y, has_y = y.swapaxes(1, 2), has_y.swapaxes(1, 2)
    freedom = np.maximum(has_x @ has_y - 1, 0)
    return np.stack([x @ y, (x * x) @ has_y, has_x @ (y * y), freedom], axis=1)


def correlation(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations, 0 where undefined, and the pairs behind each."""
    xy, xx, yy, freedom = sums
    return xy / np.sqrt(np.maximum(xx * yy, 1e-30)), freedom


def at_least(values: np.ndarray, pairs: np.ndarray, margin: float = 4.0) -> np.ndarray:
    """Each correlation's size less `margin` standard errors, by Fisher's transformation; 0 if it
    rests on too few pairs."""
    transformed = np.arctanh(np.minimum(abs(values), 1 - 1e-6))
    bound = np.tanh(transformed - margin / np.sqrt(np.maximum(pairs, 1)))
    return np.where(pairs >= LEAST_PAIRS, bound, 0)
