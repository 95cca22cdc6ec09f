"""A window's samples under the choices of the design: the target, the weights and the features.

A row's target and weight depend on its own month alone, so no window learns of a later one.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from gkx.choices import Choices, Target, Weights
from gkx.models.scaled import MacroScale
from gkx.models.threads import serial_blas
from gkx.panel.moments import MonthlyMoments
from gkx.panel.sample import Sample
from gkx.panel.store import Panel


def target(kind: Target) -> pl.Expr:
    """What is forecast, from the panel's `target` and `month`. Ranks are as for characteristics."""
    excess = pl.col("target")
    if kind == "ranked":
        return (2 * excess.rank() / (excess.count() + 1) - 1).over("month")
    return (excess - excess.mean()).over("month") if kind == "demeaned" else excess


def weight(kind: Weights) -> pl.Expr:
    """Among rows with a return, each month's weights sum to 1. A row without a cap has no value."""
    size = pl.col("market_cap") if kind == "value" else pl.col("target").is_not_null()
    return (size / size.sum()).over("month").fill_null(0.0)


@dataclass(frozen=True)
class Sampler:
    """`own_characteristics` spares a model that names some the design's subset."""

    panel: Panel
    choices: Choices
    own_characteristics: bool

    def scale(self, months: range) -> MacroScale | None:
        """What standardises the macro predictors for a fit that is estimated on these months."""
        if self.choices.macro_scaling == "none":
            return None
        return MacroScale.of(self.panel.macro_terms(months))

    def sample(
        self, months: range, scale: MacroScale | None, dummies: np.ndarray | None = None
    ) -> Sample:
        panel, choices = self.panel, self.choices
        sample = panel.sample(months, dummies)
        if (choices.target, choices.weights) != ("excess", "equal"):
            sample = _relabelled(sample, panel, months, choices.target, choices.weights)
            stored = _moments(panel, choices.target, choices.weights)
            sample = replace(sample, stored=stored.between(panel.span(months)))
        names = None if self.own_characteristics else choices.characteristics
        named = np.isin(panel.characteristics, names or panel.characteristics)
        sample = sample.restricted(named, interactions=choices.interactions, dummies=True)
        return replace(sample, design=scale.applied(sample.design)) if scale else sample


def _relabelled(
    sample: Sample, panel: Panel, months: range, kind: Target, weights: Weights
) -> Sample:
    rows = panel.rows_between(months).drop_nulls("target")
    labels = rows.select(target(kind)).to_series().to_numpy(writable=True)
    if weights == "equal":
        return Sample(sample.design, labels)
    sizes = rows.select(weight(weights)).to_series().to_numpy(writable=True)
    weighted = Sample(sample.design, labels, sizes)
    return weighted if sizes.all() else weighted.take(np.flatnonzero(sizes))


@lru_cache(maxsize=1)
@serial_blas
def _moments(panel: Panel, kind: Target, weights: Weights) -> MonthlyMoments:
    """Those of every month, which all windows and models in this process share."""
    codes, parts = np.array(panel.description["industries"], dtype=np.int16), []
    for month in panel.months["month"]:
        one = range(month, month + 1)
        sample = _relabelled(panel.sample(one, codes), panel, one, kind, weights)
        sizes = np.ones(len(sample.target)) if sample.weight is None else sample.weight
        parts.append(MonthlyMoments.of(sample.design, sample.target, sizes))
    cross, by_industry = ([getattr(p, name) for p in parts] for name in ("cross", "by_industry"))
    return MonthlyMoments(np.concatenate(cross), np.concatenate(by_industry), codes)
