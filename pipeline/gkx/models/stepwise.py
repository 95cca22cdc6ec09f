"""Greedy subset selection from the correlations of standardised features.

Each search gives the subset that it found for every size from 0, as positions among the features.
It ends early where no further feature adds anything.
"""

import numpy as np
from scipy import linalg

# A feature with less than this share of its variance left by a subset is a combination of it.
DEPENDENT = 1e-10
# Gains this close, as a share of the larger, are a tie, which the earlier feature wins.
TIE = 1e-9


class _Fitted:
    """A subset, and what it leaves of every feature's variance and covariance with the target."""

    def __init__(self, correlation: np.ndarray, covariance: np.ndarray, most: int) -> None:
        self.correlation, self.chosen, self.explained = correlation, list[int](), 0.0
        self.covariance, self.variance = covariance.copy(), np.ones(len(covariance))
        self._factor = np.empty((most, len(covariance)))

    def best(self) -> int | None:
        """The feature that lowers the squared error most, if any is independent of the subset."""
        free = np.flatnonzero(self.variance > DEPENDENT)
        if not free.size:
            return None
        gains = self.covariance[free] ** 2 / self.variance[free]
        return int(free[np.argmax(gains >= (1 - TIE) * gains.max())])

    def add(self, feature: int) -> None:
        """One more row of the Cholesky factor."""
        earlier, root = self._factor[: len(self.chosen)], np.sqrt(self.variance[feature])
        row = (self.correlation[feature] - earlier[:, feature] @ earlier) / root
        slope = self.covariance[feature] / root
        self._factor[len(self.chosen)] = row
        self.variance -= row**2
        self.covariance -= slope * row
        self.explained += slope**2
        self.chosen.append(feature)


def forward(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """Add the best feature at each step. A subset lists its features in their order of entry."""
    fitted = _Fitted(correlation, covariance, min(most, len(covariance)))
    while len(fitted.chosen) < most and (feature := fitted.best()) is not None:
        fitted.add(feature)
    return [fitted.chosen[:size] for size in range(len(fitted.chosen) + 1)]


def backward(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """Drop the least useful feature at each step. A combination of earlier features costs nothing
    to drop, so all of those go first."""
    independent = _Fitted(correlation, covariance, len(covariance))
    for feature in range(len(covariance)):
        if independent.variance[feature] > DEPENDENT:
            independent.add(feature)
    kept = np.array(independent.chosen, dtype=int)
    subsets = [kept.tolist()] * (len(kept) <= most)
    while kept.size:
        # Inverting anew now and then sheds the dropped rows, and the rounding errors.
        inverse, slopes = _inverted(correlation, covariance, kept)
        steps = -(-len(kept) // 4)
        diagonal, updates = inverse.diagonal().copy(), np.empty((steps, len(kept)))
        present = np.ones(len(kept), dtype=bool)
        for step in range(steps):
            costs = np.divide(slopes**2, diagonal, out=np.full(len(kept), np.inf), where=present)
            worst, root = costs.argmin(), np.sqrt(diagonal[costs.argmin()])
            updates[step] = (inverse[worst] - updates[:step, worst] @ updates[:step]) / root
            slopes -= updates[step] * (slopes[worst] / root)
            diagonal -= updates[step] ** 2
            present[worst] = False
            if len(kept) - step - 1 <= most:
                subsets.append(kept[present].tolist())
        kept = kept[present]
    return subsets[::-1]


def hybrid(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """After each forward step, drop features for as long as that gives the best subset of its size
    so far (floating search)."""
    most = min(most, len(covariance))
    fitted, subsets, explained = _Fitted(correlation, covariance, most), [list[int]()], [0.0]
    while len(fitted.chosen) < most and (feature := fitted.best()) is not None:
        fitted.add(feature)
        chosen, value = list(fitted.chosen), fitted.explained
        if len(chosen) == len(subsets):
            subsets.append([])
            explained.append(-np.inf)
        while chosen and value > (1 + TIE) * explained[len(chosen)]:
            subsets[len(chosen)], explained[len(chosen)] = chosen, value
            inverse, slopes = _inverted(correlation, covariance, np.array(chosen))
            costs = slopes**2 / inverse.diagonal()
            value, chosen = value - costs.min(), np.delete(chosen, costs.argmin()).tolist()
        # Go on from the last subset that was a record, or from the record that was not beaten.
        size = min(len(chosen) + 1, len(fitted.chosen))
        if subsets[size] != fitted.chosen:
            fitted = _Fitted(correlation, covariance, most)
            for feature in subsets[size]:
                fitted.add(feature)
    return subsets


def _inverted(
    correlation: np.ndarray, covariance: np.ndarray, subset: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of a subset's correlations, and its slopes."""
    factor = linalg.cho_factor(correlation[np.ix_(subset, subset)], check_finite=False)
    inverse = linalg.cho_solve(factor, np.eye(len(subset)), check_finite=False)
    return inverse, linalg.cho_solve(factor, covariance[subset], check_finite=False)
