"""Least squares as second moments of standardised features, whatever rows they came from."""

import numpy as np
from scipy import linalg

from gkx.panel.sample import varying

# Eigenvalues below this share of the largest are rounding error in a singular design.
SINGULAR = 1e-12


class Standardised:
    """The varying features of a `gram` (see `MonthlyMoments.gram`), centred and of unit variance.

    Attributes
    ----------
    features : (V,), their numbers among all features
    correlation : (V, V)
    covariance : (V,), of each with the target
    """

    def __init__(self, gram: np.ndarray) -> None:
        self.n_features = len(gram) - 2
        self.features = np.flatnonzero(varying(gram))
        self.means = gram[-2, self.features]
        self.target_mean = gram[-2, -1]
        self.target_variance = gram[-1, -1] - self.target_mean**2
        centred = gram[np.ix_(self.features, self.features)] - np.outer(self.means, self.means)
        self.scales = np.sqrt(np.diag(centred))
        self.correlation = centred / np.outer(self.scales, self.scales)
        self.covariance = (gram[-1, self.features] - self.means * self.target_mean) / self.scales

    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The non-zero eigenvalues of `correlation`, largest first, and their eigenvectors."""
        values, vectors = linalg.eigh(self.correlation, driver="evd")
        kept = np.flatnonzero(values > SINGULAR * values.max(initial=0))[::-1]
        return values[kept], vectors[:, kept]

    def unscaled(self, slopes: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and intercepts, from (M, V) slopes and the (M,) forecasts at the means."""
        scaled = slopes / self.scales
        coefficients = np.zeros((len(slopes), self.n_features))
        coefficients[:, self.features] = scaled
        return coefficients, levels - scaled @ self.means
