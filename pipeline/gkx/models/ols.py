"""The training mean, and regression without a penalty."""

import numpy as np

from gkx.models import huber
from gkx.models.contract import Context, Tuned
from gkx.models.linear import LinearFit, Regression
from gkx.models.settings import EitherLoss, FewCharacteristics, SquaredLoss
from gkx.models.threads import serial_blas
from gkx.panel.sample import Sample


def train_mean(
    settings: SquaredLoss, training: Sample, validation: Sample, context: Context
) -> Tuned:
    design, mean = training.design, training.mean(training.target)
    fit = LinearFit(design.dummies, np.zeros(design.n_features), mean)
    return Tuned(fit, validation.squared_error(mean), complexity=0)


@serial_blas
def train(settings: EitherLoss, training: Sample, validation: Sample, context: Context) -> Tuned:
    """On a singular design, the solution with the smallest standardised slopes."""
    regression = Regression(training)
    values, vectors = regression.principal_axes()

    def solve(covariance: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, bool]:
        return vectors @ (covariance @ vectors / values), True

    return regression.tune([({}, solve)], huber.threshold(settings, training), validation)


def train_few(
    settings: FewCharacteristics, training: Sample, validation: Sample, context: Context
) -> Tuned:
    """The named characteristics alone, without interactions or dummies."""
    mask = np.zeros_like(training.design.mask)
    mask[0] = training.design.mask[0] & np.isin(context.characteristics, settings.characteristics)
    return train(settings, training.altered(mask=mask, use_dummies=False), validation, context)
