"""What the linear models share: exact Huber fits, tuning and the stored form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gkx.models import huber
from gkx.models.contract import Fit, Tuned
from gkx.models.standardised import Standardised
from gkx.models.threads import serial_blas
from gkx.panel.design import Design
from gkx.panel.sample import Sample

# Rows this close to the Huber threshold, as a share of it, are followed while solving.
NEAR = 0.7
TOLERANCE = 1e-9
MAX_ITERATIONS = 10_000
BLOCK_ROWS = 50_000
BLOCK_DESIGNS = 32

# Given the covariances with a target and a first guess: the standardised slopes under squared
# loss, and whether they are optimal.
Solver = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, bool]]


@dataclass(frozen=True, eq=False)
class LinearFit(Fit):
    """intercept + Z·coefficients, on the features as they are (not standardised)."""

    kind = "linear"
    scores_from_moments = True

    coefficients: np.ndarray
    intercept: float

    @property
    def used(self) -> np.ndarray:
        """The features with a non-zero coefficient."""
        return np.flatnonzero(self.coefficients)

    def _predict(self, design: Design) -> np.ndarray:
        return design.product(self.coefficients[None]) + self.intercept

    def squared_error(self, sample: Sample) -> float:
        arguments = self.coefficients[None], np.array([self.intercept])
        return float(sample.moments.squared_error(sample.design, *arguments)[0])

    @serial_blas
    def altered_errors(self, sample: Sample, altered: Sequence[Sample]) -> np.ndarray:
        """Only those that change a feature in use are scored, several in each pass."""
        used, errors = self.used, np.full(len(altered), self.squared_error(sample))
        designs = [other.design for other in altered]
        changed = np.flatnonzero([d.differs_from(sample.design)[used].any() for d in designs])
        for first in range(0, len(changed), BLOCK_DESIGNS):
            block = changed[first : first + BLOCK_DESIGNS]
            errors[block] = sample.moments.squared_errors(
                [designs[index] for index in block], self.coefficients[None], self.intercept
            )
        return errors

    @serial_blas
    def errors_without_products(self, sample: Sample) -> np.ndarray:
        """Setting z to 0 adds θz to the residual e, and so θ²E[z²] + 2θE[ze] to the error."""
        products, gram = sample.design.n_products, sample.gram
        with_residual = gram[:products] @ np.append(-self.coefficients, [-self.intercept, 1])
        slopes = self.coefficients[:products]
        added = slopes * (slopes * gram.diagonal()[:products] + 2 * with_residual)
        return self.squared_error(sample) + added.reshape(sample.design.mask.shape)

    def sensitivity(self, design: Design) -> np.ndarray:
        return np.average(design.fold(self.coefficients[None])[:, 0] ** 2, 0, design.sizes)


class Regression(Standardised):
    """A training sample's standardised problem, fitted under either loss."""

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample.gram)
        self.sample = sample

    def best(
        self, slopes: np.ndarray, levels: np.ndarray, validation: Sample
    ) -> tuple[int, LinearFit, float]:
        """The first candidate with the least validation error: its index, fit and error."""
        coefficients, intercepts = self.unscaled(slopes, levels)
        errors = validation.moments.squared_error(validation.design, coefficients, intercepts)
        index = int(np.argmin(errors))
        fit = LinearFit(self.sample.design.dummies, coefficients[index], float(intercepts[index]))
        return index, fit, float(errors[index])

    def tune(
        self,
        candidates: Sequence[tuple[dict[str, Any], Solver]],
        limit: float,
        validation: Sample,
    ) -> Tuned:
        """Fit each (settings, solver) under Huber loss with threshold `limit`; keep the best."""
        slopes, levels, converged = self._solve([solver for _, solver in candidates], limit)
        index, fit, error = self.best(slopes, levels, validation)
        details = candidates[index][0] | huber.details(limit) | {"converged": converged}
        return Tuned(fit, error, len(fit.used), details)

    def _solve(self, solvers: list[Solver], limit: float) -> tuple[np.ndarray, np.ndarray, bool]:
        """A Huber fit is the squared-loss fit to a target less each residual's excess over ±ξ.

        Few rows have any excess, so only rows near ξ are followed. One check of the rest then
        confirms the whole path, or finds more rows to follow.
        """
        sample = self.sample
        distance = np.abs(sample.target - self.target_mean)
        followed = distance > NEAR * limit
        while True:
            rows = np.flatnonzero(followed)
            near, share = sample.take(rows), sample.share[rows]
            slope, excess = np.zeros(len(self.features)), np.zeros(len(rows))
            path = []
            for solver in solvers:
                slope, level, excess, done = self._settle(solver, near, share, limit, slope, excess)
                path.append((slope, level, done))
            slopes, levels, converged = (np.array(part) for part in zip(*path, strict=True))
            if np.isfinite(limit):
                fits = self.unscaled(slopes, levels)
                doubtful = np.flatnonzero((distance > limit - self._reach(*fits)) & ~followed)
                largest = self._largest_residuals(doubtful, *fits)
                if (largest > limit).any():
                    followed[doubtful] = largest > NEAR * limit
                    continue
            return slopes, levels, bool(converged.all())

    def _settle(
        self,
        solver: Solver,
        near: Sample,
        share: np.ndarray,
        limit: float,
        slope: np.ndarray,
        excess: np.ndarray,
    ) -> tuple[np.ndarray, float, np.ndarray, bool]:
        """Alternate between the fit and the excesses. Each step lowers the Huber objective."""
        if not len(share):
            slope, optimal = solver(self.covariance, slope)
            return slope, self.target_mean, excess, optimal
        for _ in range(MAX_ITERATIONS):
            removed = share * excess
            moment = near.design.transposed_product(removed)[self.features]
            covariance = self.covariance - (moment - self.means * removed.sum()) / self.scales
            level = self.target_mean - removed.sum()
            slope, optimal = solver(covariance, slope)
            coefficients, intercept = self.unscaled(slope[None], level)
            residual = near.target - near.design.product(coefficients)[:, 0] - intercept
            previous, excess = excess, residual - np.clip(residual, -limit, limit)
            if np.abs(excess - previous).max() <= TOLERANCE * limit:
                return slope, level, excess, optimal
        return slope, level, excess, False

    def _reach(self, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """A bound on each row's |forecast − mean| over the fits, since ranks lie within ±1."""
        design = self.sample.design
        effects = np.abs(coefficients[:, design.n_products :]).max(axis=1, initial=0)
        monthly = np.abs(design.fold(coefficients)).sum(axis=2)
        monthly += effects + np.abs(intercepts - self.target_mean)
        return np.repeat(monthly.max(axis=1), design.sizes)

    def _largest_residuals(
        self, rows: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray
    ) -> np.ndarray:
        largest = np.empty(len(rows))
        for first in range(0, len(rows), BLOCK_ROWS):
            block = self.sample.take(rows[first : first + BLOCK_ROWS])
            residuals = block.design.product(coefficients).T + intercepts[:, None] - block.target
            largest[first : first + BLOCK_ROWS] = np.abs(residuals, order="C").max(axis=0)
        return largest
