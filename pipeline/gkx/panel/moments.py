"""Monthly second moments, from which least squares needs no further pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gkx.panel.design import Design

# Months scored at a time, which keeps the intermediate results in cache.
MONTHS = 8


def month_moments(
    ranks: np.ndarray,
    target: np.ndarray,
    industry: np.ndarray,
    codes: np.ndarray,
    weight: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """AᵀWA and DᵀWA for one month, where A = (ranks, 1, target) and D has a dummy per code."""
    augmented = np.column_stack([ranks, np.ones(len(target)), target])
    weighted = augmented if weight is None else augmented * weight[:, None]
    return augmented.T @ weighted, sparse.csr_array(codes[:, None] == industry) @ weighted


@dataclass(frozen=True, eq=False)
class MonthlyMoments:
    """`month_moments` of consecutive months. They depend on neither the macro terms nor the mask.

    Attributes
    ----------
    cross : (months, P + 2, P + 2)
    by_industry : (months, codes, P + 2)
    codes : (codes,) ascending, a superset of any design's dummies
    """

    cross: np.ndarray
    by_industry: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, design: Design, target: np.ndarray, weight: np.ndarray) -> "MonthlyMoments":
        months = [
            month_moments(ranks, target[rows], design.industry[rows], design.dummies, weight[rows])
            for rows, ranks in design.months()
        ]
        cross, by_industry = (np.stack(part) for part in zip(*months, strict=True))
        return cls(cross, by_industry, design.dummies)

    def between(self, months: slice) -> "MonthlyMoments":
        return MonthlyMoments(self.cross[months], self.by_industry[months], self.codes)

    def gram(self, design: Design, months: np.ndarray | bool = True) -> np.ndarray:
        """The mean of aaᵀ, where a = (features, 1, target), over the rows of the `months` that
        booleans mark.

        The block of the products is Σ_t (x_t x_tᵀ) ⊗ (C_tᵀC_t).
        """
        macro = design.macro * np.reshape(months, (-1, 1))
        products, size = design.n_products, design.n_features
        ranks = design.mask.shape[1]
        dummies = np.arange(products, size)
        later, earlier = np.tril_indices(macro.shape[1])
        blocks = np.tensordot(macro[:, later] * macro[:, earlier], self.cross, axes=(0, 0))
        by_industry = np.tensordot(macro, self.by_industry, axes=(0, 0))
        by_dummy = by_industry[:, self._positions(design)] * design.use_dummies
        # The first macro term is 1, so its pairs hold plain sums over the months.
        beside = np.concatenate([by_dummy, blocks[earlier == 0, ranks:]], axis=1)

        gram = np.zeros((size + 2, size + 2))
        for k, m, block in zip(later * ranks, earlier * ranks, blocks, strict=True):
            gram[k : k + ranks, m : m + ranks] = block[:ranks, :ranks]
        gram[products:, :products] = np.hstack(list(beside[:, :, :ranks]))
        gram[size:, products:size] = by_dummy[0, :, ranks:].T
        gram[dummies, dummies] = gram[size, dummies]
        gram[size:, size:] = blocks[0, ranks:, ranks:]
        gram = np.tril(gram) + np.tril(gram, -1).T
        masked = np.flatnonzero(~design.mask)
        gram[masked] = gram[:, masked] = 0.0
        return gram / gram[size, size]

    def squared_error(
        self, design: Design, coefficients: np.ndarray, intercepts: np.ndarray
    ) -> np.ndarray:
        """The mean of (y − a − Zθ)² for (M, features) coefficients θ and (M,) intercepts a."""
        return self.squared_errors([design], coefficients, intercepts)

    def squared_errors(
        self, designs: Sequence[Design], coefficients: np.ndarray, intercepts: np.ndarray | float
    ) -> np.ndarray:
        """`squared_error` for one design after another, all of these rows, in one pass."""
        shape = len(designs), len(coefficients)
        # The residual of a row is A·residual_t less its industry's effect.
        residual: np.ndarray = np.empty((len(self.cross), *shape, self.cross.shape[1]))
        residual[..., -2], residual[..., -1] = -intercepts, 1.0
        effects = np.zeros((*shape, len(self.codes)))
        for d, design in enumerate(designs):
            residual[:, d, :, :-2] = design.fold(-coefficients)
            if design.use_dummies:
                effects[d][:, self._positions(design)] = coefficients[:, design.n_products :]
        effects = np.concatenate(effects)
        residual = residual.reshape(len(self.cross), len(effects), -1)
        total = np.zeros(len(effects))
        for first in range(0, len(residual), MONTHS):
            months = slice(first, first + MONTHS)
            inner = residual[months] @ self.cross[months]
            inner -= 2 * effects @ self.by_industry[months]
            total += np.einsum("tmj,tmj->m", inner, residual[months])
        total += effects**2 @ self.by_industry[:, :, -2].sum(axis=0)
        return total / self.cross[:, -2, -2].sum()

    def _positions(self, design: Design) -> np.ndarray:
        return np.searchsorted(self.codes, design.dummies)
