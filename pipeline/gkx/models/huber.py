"""Huber loss: e² for |e| ≤ ξ and 2ξ|e| − ξ² beyond. Squared loss is the case ξ = ∞."""

import numpy as np
from numba import njit

from gkx.models.settings import EitherLoss
from gkx.panel.sample import Sample


def threshold(settings: EitherLoss, training: Sample) -> float:
    """ξ: as set, or else the chosen quantile of |y − mean(y)| over the training rows."""
    if settings.loss == "squared":
        return np.inf
    if settings.huber_threshold is not None:
        return settings.huber_threshold
    distance = np.abs(training.target - training.mean(training.target))
    return float(np.quantile(distance, settings.huber_quantile))


def loss(sample: Sample, forecast: np.ndarray, limit: float) -> tuple[float, np.ndarray]:
    """The mean loss, and minus its derivative by each row's forecast, which replaces `forecast`."""
    return _loss(sample.target, sample.share, forecast, limit), forecast


def details(limit: float) -> dict[str, float]:
    return {"huber_threshold": limit} if np.isfinite(limit) else {}


@njit(fastmath={"reassoc", "contract"}, cache=True)  # the other flags rule out ξ = ∞
def _loss(target: np.ndarray, share: np.ndarray, forecast: np.ndarray, limit: float) -> float:
    total = 0.0
    for i in range(len(target)):
        residual = target[i] - forecast[i]
        clipped = min(max(residual, -limit), limit)
        total += share[i] * clipped * (2 * residual - clipped)
        forecast[i] = 2 * share[i] * clipped
    return total
