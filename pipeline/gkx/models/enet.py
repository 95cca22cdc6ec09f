"""The elastic net: mean loss + λ(1 − ρ)Σ|θ| + ½λρΣθ², on standardised features."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from gkx.models import huber
from gkx.models.contract import Context, Tuned
from gkx.models.linear import Regression, Solver
from gkx.models.settings import ElasticNet, Penalised
from gkx.models.threads import serial_blas
from gkx.panel.sample import Sample

# The largest breach of the optimality conditions, in standard deviations of the target.
TOLERANCE = 1e-10
SWEEPS = 100
MAX_ROUNDS = 1000


def train(settings: ElasticNet, training: Sample, validation: Sample, context: Context) -> Tuned:
    return _tune(settings, settings.rho, training, validation)


def train_lasso(
    settings: Penalised, training: Sample, validation: Sample, context: Context
) -> Tuned:
    return _tune(settings, (0.0,), training, validation)


@serial_blas
def _tune(
    settings: Penalised, rhos: tuple[float, ...], training: Sample, validation: Sample
) -> Tuned:
    regression = Regression(training)
    curvature = _Curvature(regression.correlation)
    candidates: list[tuple[dict[str, Any], Solver]] = [
        ({"penalty": penalty, "rho": rho}, partial(_solve, regression, curvature, penalty, rho))
        for rho in sorted(set(rhos))
        for penalty in sorted(set(settings.penalty), reverse=True)
    ]
    return regression.tune(candidates, huber.threshold(settings, training), validation)


class _Curvature:
    """Newton steps in some of the slopes. The Huber iterations mostly reuse the last factor."""

    def __init__(self, correlation: np.ndarray) -> None:
        self.correlation = correlation
        self.factored: tuple[bytes, float] | None = None

    def step(self, active: np.ndarray, ridge: float, pull: np.ndarray) -> np.ndarray:
        if self.factored != (active.tobytes(), ridge):
            self.factored = active.tobytes(), ridge
            block = self.correlation[active].take(active, axis=1)
            # The lasso on a singular design has flat directions; the margin keeps the step finite.
            block.flat[:: len(active) + 1] += ridge + 1e-11
            self.factor = linalg.cho_factor(block.T, True, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(self.factor, pull, check_finite=False)


def _solve(
    regression: Regression,
    curvature: _Curvature,
    penalty: float,
    rho: float,
    covariance: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Coordinate descent finds which slopes are non-zero; a linear solve makes them exact.

    Descent alone crawls, since a characteristic is nearly collinear with its macro products.
    """
    correlation = regression.correlation
    lasso, ridge = penalty * (1 - rho) / 2, penalty * rho / 2
    deviation = np.sqrt(regression.target_variance)
    for _ in range(MAX_ROUNDS):
        slopes = _solve_with_signs(curvature, covariance, lasso, ridge, slopes)
        pull = covariance - correlation @ slopes - ridge * slopes
        breach = np.where(slopes, np.abs(pull - lasso * np.sign(slopes)), np.abs(pull) - lasso)
        if breach.max(initial=0) <= TOLERANCE * deviation:
            return slopes, True
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # With a Gram matrix, X and y only supply the number of rows (1) and yᵀy.
            path = enet_path(
                np.zeros((1, len(slopes))),
                np.array([deviation]),
                l1_ratio=1 - rho,
                alphas=[penalty / 2],
                precompute=correlation,
                Xy=covariance,
                coef_init=slopes.copy(),
                check_input=False,
                max_iter=SWEEPS,
                tol=TOLERANCE**2,
            )
        slopes = path[1][:, 0]
    return slopes, False


def _solve_with_signs(
    curvature: _Curvature, covariance: np.ndarray, lasso: float, ridge: float, slopes: np.ndarray
) -> np.ndarray:
    """Descend to the optimum for the present signs, dropping each slope that reaches 0."""
    slopes = slopes.copy()
    while (active := np.flatnonzero(slopes)).size:
        now, signs = slopes[active], np.sign(slopes[active])
        pull = (covariance - curvature.correlation @ slopes)[active] - lasso * signs - ridge * now
        step = curvature.step(active, ridge, pull)
        crossing = np.flatnonzero((now + step) * signs < 0) if lasso else active[:0]
        if not crossing.size:
            slopes[active] += step
            break
        lengths = -now[crossing] / step[crossing]
        slopes[active] += lengths.min() * step
        slopes[active[crossing[lengths.argmin()]]] = 0.0
    return slopes
