"""Subset selection and componentwise boosting on a panel, from its monthly moments."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gkx.models import folds, paths
from gkx.models.contract import Context, Tuned
from gkx.models.linear import LinearFit
from gkx.models.settings import LinearBoosting, Sized, Subsets
from gkx.models.threads import serial_blas
from gkx.panel.sample import Sample


def _train_subsets(
    method: str, settings: Subsets, training: Sample, validation: Sample, context: Context
) -> Tuned:
    find = partial(paths.subsets, method, settings.max_size, getattr(settings, "screen", None))
    return _tune(find, "size", settings, training, validation, context)


train_best, train_forward, train_backward, train_stepwise = (
    partial(_train_subsets, method) for method in ("best", "forward", "backward", "stepwise")
)


def train_boosting(
    settings: LinearBoosting, training: Sample, validation: Sample, context: Context
) -> Tuned:
    find = partial(paths.boosting, settings.steps, settings.learning_rate)
    return _tune(find, "steps", settings, training, validation, context)


@serial_blas
def _tune(
    find: paths.Finder,
    measure: str,
    settings: Sized,
    training: Sample,
    validation: Sample,
    context: Context,
) -> Tuned:
    named = np.isin(context.characteristics, settings.characteristics or context.characteristics)
    training = training.restricted(
        named, interactions=settings.interactions, dummies=settings.dummies
    )
    design, criterion = training.design, settings.criterion
    path = find(training.gram, design.n_rows)
    values = errors = path.errors(validation.gram)
    if context.chosen:
        criterion, values = "validation", np.abs(np.arange(len(errors)) - context.chosen[measure])
    elif criterion == "cv":
        grams = _grams(training, settings.folds, context.horizon)
        values = paths.cross_validated(find, grams, len(errors))
    elif criterion != "validation":
        values = paths.in_sample(criterion, path, training.gram, design.n_rows)
    best = paths.chosen(criterion, values)
    fit = LinearFit(design.dummies, path.spread(best, design.n_features), path.intercepts[best])
    curves = {measure: np.arange(len(values)), paths.MEASURES.get(criterion, criterion): values}
    return Tuned(fit, float(errors[best]), len(fit.used), {measure: best}, curves)


def _grams(
    sample: Sample, count: int, horizon: int
) -> Iterator[tuple[np.ndarray, int, np.ndarray, int]]:
    design = sample.design
    for parts in folds.blocks(design, count, horizon):
        fitted, scored = (
            (sample.moments.gram(design, months), int(design.sizes[months].sum()))
            for months in parts
        )
        yield *fitted, *scored
