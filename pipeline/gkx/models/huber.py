"""Huber loss: e² for |e| ≤ ξ and 2ξ|e| − ξ² beyond. Squared loss is the case ξ = ∞."""

import numpy as np

from gkx.models.settings import EitherLoss
from gkx.panel.sample import Sample


def threshold(settings: EitherLoss, training: Sample) -> float:
    """ξ: the chosen quantile of |y − mean(y)| over the training rows."""
    if settings.loss == "squared":
        return np.inf
    distance = np.abs(training.target - training.mean(training.target))
    return float(np.quantile(distance, settings.huber_quantile))


def loss(residual: np.ndarray, limit: float) -> np.ndarray:
    clipped = np.clip(residual, -limit, limit)
    return clipped * (2 * residual - clipped)


def details(limit: float) -> dict[str, float]:
    return {"huber_threshold": limit} if np.isfinite(limit) else {}
