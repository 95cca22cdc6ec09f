"""Greedy subset selection from the correlations of standardised features.

Each search gives the subset that it found for every size from 0, as positions among the features.
It ends early where no further feature adds anything.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg
from scipy.linalg import blas

# A feature with less than this share of its variance left by a subset is a combination of it.
DEPENDENT = 1e-10
# Gains this close, as a share of the larger, are a tie, which the earlier feature wins.
TIE = 1e-9


class Fitted:
    """Least squares on a subset of at most `most` features, and what it leaves of every feature's
    variance and covariance with the target.

    Attributes
    ----------
    chosen, slopes : the subset in its order of entry, and its slopes followed by zeros
    explained : the variance of its fit
    """

    def __init__(self, correlation: np.ndarray, covariance: np.ndarray, most: int) -> None:
        self._correlation, self._covariance = correlation, covariance.copy()
        self._variance = np.ones(len(covariance))
        # A row per direction of an orthonormal basis of the subset: its covariance with every
        # feature and then with the target, and its weights on the chosen features.
        self._basis, self._weights = np.empty((most, len(covariance) + 1)), np.zeros((most, most))
        self.slopes, self._diagonal = np.zeros((2, most))
        self.chosen: list[int] = []
        self.explained = 0.0

    def best(self) -> int | None:
        """The feature that lowers the squared error most, if any is independent of the subset."""
        free = np.flatnonzero(self._variance > DEPENDENT)
        if not free.size:
            return None
        gains = self._covariance[free] ** 2 / self._variance[free]
        return int(free[np.argmax(gains >= (1 - TIE) * gains.max())])

    def losses(self) -> np.ndarray:
        """The explained variance that dropping each of the `chosen` would lose."""
        return self.slopes[: len(self.chosen)] ** 2 / self._diagonal[: len(self.chosen)]

    def add(self, feature: int) -> None:
        """Unless it is a combination of the subset."""
        if self._variance[feature] <= DEPENDENT:
            return
        size, root = len(self.chosen), np.sqrt(self._variance[feature])
        earlier, row, weights = self._basis[:size], self._basis[size], self._weights[size]
        row[:-1] = (self._correlation[feature] - earlier[:, feature] @ earlier[:, :-1]) / root
        row[-1] = self._covariance[feature] / root
        weights[:size] = earlier[:, feature] @ self._weights[:size, :size] / -root
        weights[size] = 1 / root
        self.slopes += row[-1] * weights
        self._diagonal += weights**2
        self._count(row, 1)
        self.chosen = [*self.chosen, feature]

    def drop(self, feature: int) -> None:
        """A reflection makes what only this feature adds the last direction of the basis."""
        size, place = len(self.chosen), self.chosen.index(feature)
        basis, weights = self._basis[:size], self._weights[:size, :size]
        normal = weights[:, place] / np.linalg.norm(weights[:, place])
        normal[-1] += np.copysign(1, normal[-1])
        for matrix in (basis, self._weights[:size]):
            blas.dger(-1 / abs(normal[-1]), normal @ matrix, normal, a=matrix.T, overwrite_a=True)
        weights[:, place:-1] = weights[:, place + 1 :]
        weights[-1] = weights[:, -1] = 0
        self.slopes[:size] = basis[:, -1] @ weights
        self._diagonal[:size] = np.einsum("ij,ij->j", weights, weights)
        self._count(basis[-1], -1)
        self.chosen = self.chosen[:place] + self.chosen[place + 1 :]

    def become(self, subset: Iterable[int]) -> None:
        wanted, present = dict.fromkeys(subset), set(self.chosen)
        for feature in sorted(present - wanted.keys()):
            self.drop(feature)
        for feature in wanted:
            if feature not in present:
                self.add(feature)

    def _count(self, row: np.ndarray, sign: int) -> None:
        self._variance -= sign * row[:-1] ** 2
        self._covariance -= sign * row[-1] * row[:-1]
        self.explained += sign * row[-1] ** 2


def forward(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """Add the best feature at each step. A subset lists its features in their order of entry."""
    fitted = Fitted(correlation, covariance, min(most, len(covariance)))
    while len(fitted.chosen) < most and (feature := fitted.best()) is not None:
        fitted.add(feature)
    return [fitted.chosen[:size] for size in range(len(fitted.chosen) + 1)]


def backward(correlation: np.ndarray, covariance: np.ndarray, most: int) -> list[list[int]]:
    """Drop the least useful feature at each step. A combination of earlier features costs nothing
    to drop, so all of those go first."""
    independent = Fitted(correlation, covariance, len(covariance))
    independent.become(range(len(covariance)))
    kept = np.array(independent.chosen, dtype=int)
    subsets = [kept.tolist()] * (len(kept) <= most)
    while kept.size:
        # Inverting anew now and then sheds the dropped rows, and the rounding errors.
        factor = linalg.cho_factor(correlation[np.ix_(kept, kept)], check_finite=False)
        inverse = linalg.cho_solve(factor, np.eye(len(kept)), check_finite=False)
        slopes, steps = linalg.cho_solve(factor, covariance[kept]), -(-len(kept) // 2)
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
    fitted, subsets, explained = Fitted(correlation, covariance, most), [list[int]()], [0.0]
    while len(fitted.chosen) < most and (feature := fitted.best()) is not None:
        fitted.add(feature)
        size = len(fitted.chosen)
        if size == len(subsets):
            subsets.append(fitted.chosen)
            explained.append(fitted.explained)
        elif fitted.explained > (1 + TIE) * explained[size]:
            subsets[size], explained[size] = fitted.chosen, fitted.explained
        else:
            fitted.become(subsets[size])
        while (
            size > 1 and fitted.explained - fitted.losses().min() > (1 + TIE) * explained[size - 1]
        ):
            fitted.drop(fitted.chosen[fitted.losses().argmin()])
            size -= 1
            subsets[size], explained[size] = fitted.chosen, fitted.explained
    return subsets
