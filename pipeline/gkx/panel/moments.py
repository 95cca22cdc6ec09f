"""Monthly second moments, from which least squares needs no further pass over the rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gkx.panel.design import Design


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

    def gram(self, design: Design) -> np.ndarray:
        """The mean of aaᵀ over the rows, where a = (features, 1, target).

        The block of the products is Σ_t (x_t x_tᵀ) ⊗ (C_tᵀC_t).
        """
        macro, products, size = design.macro, design.n_products, design.n_features
        ranks = design.mask.shape[1]
        dummies = np.arange(products, size)
        by_industry = self._by_dummy(design)
        pairs = macro[:, :, None] * macro[:, None, :]
        blocks = np.tensordot(pairs, self.cross, axes=(0, 0))[:, :, :ranks, :ranks]
        beside = np.concatenate([by_industry[:, :, :ranks], self.cross[:, ranks:, :ranks]], axis=1)

        gram = np.zeros((size + 2, size + 2))
        gram[:products, :products] = blocks.transpose(0, 2, 1, 3).reshape(products, products)
        beside = np.tensordot(macro, beside, axes=(0, 0)).transpose(1, 0, 2)
        gram[products:, :products] = beside.reshape(-1, products)
        gram[size:, products:size] = by_industry[:, :, ranks:].sum(axis=0).T
        gram[dummies, dummies] = gram[size, dummies]
        gram[size:, size:] = self.cross[:, ranks:, ranks:].sum(axis=0)
        gram = np.tril(gram) + np.tril(gram, -1).T
        masked = np.flatnonzero(~design.mask)
        gram[masked] = gram[:, masked] = 0.0
        return gram / gram[size, size]

    def squared_error(
        self, design: Design, coefficients: np.ndarray, intercepts: np.ndarray
    ) -> np.ndarray:
        """The mean of (y − a − Zθ)² for (M, features) coefficients θ and (M,) intercepts a."""
        folded = design.fold(coefficients)
        # The residual of a row is A·residual_t less its industry's effect.
        residual = np.ones((*folded.shape[:2], folded.shape[2] + 2))
        residual[:, :, :-2], residual[:, :, -2] = -folded, -intercepts
        effects = np.zeros((len(coefficients), len(self.codes)))
        if design.use_dummies:
            effects[:, self._positions(design)] = coefficients[:, design.n_products :]
        inner = residual @ self.cross - 2 * effects @ self.by_industry
        total = np.einsum("tmj,tmj->m", inner, residual)
        total += effects**2 @ self.by_industry[:, :, -2].sum(axis=0)
        return total / self.cross[:, -2, -2].sum()

    def _positions(self, design: Design) -> np.ndarray:
        return np.searchsorted(self.codes, design.dummies)

    def _by_dummy(self, design: Design) -> np.ndarray:
        return self.by_industry[:, self._positions(design)] * design.use_dummies
