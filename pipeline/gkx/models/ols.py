"""The training mean, and regression with no penalty or with the ridge's."""

from dataclasses import replace
from functools import partial

import numpy as np

from gkx.models import huber
from gkx.models.contract import Context, Tuned
from gkx.models.linear import LinearFit, Regression
from gkx.models.settings import EitherLoss, FewCharacteristics, Penalised, SquaredLoss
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
    solve = partial(_solve, *regression.principal_axes())
    return regression.tune([({}, solve)], huber.threshold(settings, training), validation)


@serial_blas
def train_ridge(
    settings: Penalised, training: Sample, validation: Sample, context: Context
) -> Tuned:
    """Mean loss + ½λΣθ². The complexity is the trace of the hat matrix under squared loss."""
    regression = Regression(training)
    values, vectors = regression.principal_axes()
    candidates = [
        ({"penalty": penalty}, partial(_solve, values + penalty / 2, vectors))
        for penalty in sorted(set(settings.penalty), reverse=True)
    ]
    tuned = regression.tune(candidates, huber.threshold(settings, training), validation)
    return replace(tuned, complexity=np.sum(values / (values + tuned.details["penalty"] / 2)))


def train_few(
    settings: FewCharacteristics, training: Sample, validation: Sample, context: Context
) -> Tuned:
    """The named characteristics alone, without interactions or dummies."""
    named = np.isin(context.characteristics, settings.characteristics)
    few = training.restricted(named, interactions=False, dummies=False)
    return train(settings, few, validation, context)


def _solve(
    values: np.ndarray, vectors: np.ndarray, covariance: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, bool]:
    return vectors @ (covariance @ vectors / values), True
