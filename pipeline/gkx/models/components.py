"""Regression on a few linear combinations of the standardised features: PCR and PLS."""

import numpy as np

from gkx.models.contract import Context, Tuned
from gkx.models.linear import Regression
from gkx.models.settings import Components
from gkx.models.standardised import SINGULAR
from gkx.models.threads import serial_blas
from gkx.panel.sample import Sample


@serial_blas
def train_pcr(
    settings: Components, training: Sample, validation: Sample, context: Context
) -> Tuned:
    regression = Regression(training)
    values, vectors = regression.principal_axes()
    return _tune(settings, regression, (vectors / np.sqrt(values)).T, validation)


@serial_blas
def train_pls(
    settings: Components, training: Sample, validation: Sample, context: Context
) -> Tuned:
    regression = Regression(training)
    weights = _simpls(regression.correlation, regression.covariance, max(settings.components))
    return _tune(settings, regression, weights, validation)


def _simpls(correlation: np.ndarray, covariance: np.ndarray, count: int) -> np.ndarray:
    """The weights of up to `count` uncorrelated, unit-variance components, one per row.

    Each has the largest covariance with the target among directions whose scores are
    uncorrelated with the earlier ones. There are fewer once the features are exhausted.
    """
    weights = np.empty((0, len(covariance)))
    loadings = np.empty_like(weights)
    direction = covariance
    for _ in range(min(count, len(covariance))):
        loading = correlation @ direction
        variance = direction @ loading
        if variance <= SINGULAR**2 * (covariance @ covariance):
            break
        if variance <= SINGULAR * (direction @ direction):
            break
        weights = np.vstack([weights, direction / np.sqrt(variance)])
        loading = _orthogonal(loading, loadings)
        loadings = np.vstack([loadings, loading / np.linalg.norm(loading)])
        direction = _orthogonal(direction, loadings)
    return weights


def _orthogonal(vector: np.ndarray, basis: np.ndarray) -> np.ndarray:
    for _ in range(2):  # the second pass removes the rounding error of the first
        vector = vector - (basis @ vector) @ basis
    return vector


def _tune(
    settings: Components, regression: Regression, weights: np.ndarray, validation: Sample
) -> Tuned:
    """The components are uncorrelated with unit variance, so each adds its own term."""
    counts = np.unique(np.minimum(settings.components, len(weights)))
    weights = weights[: counts[-1]]
    terms = weights * (weights @ regression.covariance)[:, None]
    slopes = np.vstack([np.zeros(weights.shape[1]), terms.cumsum(axis=0)])[counts]
    levels = np.full(len(counts), regression.target_mean)
    index, fit, error = regression.best(slopes, levels, validation)
    return Tuned(fit, error, int(counts[index]), {"components": int(counts[index])})
