"""Tests and intervals on monthly series, through statsmodels and arch. Undefined results are NaN.

Every test treats a month as one observation, since the errors of a month's stocks are correlated.
"""

from collections.abc import Callable
from math import ceil

import numpy as np
from arch.bootstrap import MCS, StationaryBootstrap
from scipy.stats import norm
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from gkx.analysis.scores import Scores

# Two series of losses that differ by less than this share are the same forecasts, rounded
# differently: PLS without components is the training mean. A test on them would be of rounding.
ROUNDING = 1e-12
SEED = 0


def lags(months: int, horizon: int) -> int:
    return max(int(4 * (months / 100) ** (2 / 9)), horizon - 1)


def block_months(months: int, horizon: int) -> int:
    """The bootstrap's mean block: T^(1/3), and at least twice the targets' overlap."""
    return max(ceil(months ** (1 / 3)), 2 * (horizon - 1))


def can_resample(months: int, horizon: int) -> bool:
    return months >= max(12, 2 * block_months(months, horizon))


def t_statistic(series: np.ndarray, horizon: int, negligible: float = 0.0) -> float:
    """The mean over its Newey-West standard error, with Bartlett weights and `lags`."""
    maxlags = lags(len(series), horizon)
    if len(series) <= maxlags + 1 or np.ptp(series) <= negligible:
        return np.nan
    fit = OLS(series, np.ones(len(series))).fit(cov_type="HAC", cov_kwds={"maxlags": maxlags})
    return float(fit.tvalues[0])


def diebold_mariano(losses: np.ndarray, horizon: int) -> np.ndarray:
    """From (T, series) losses: entry (i, j) is positive if series j has the smaller losses."""
    statistics = np.full((losses.shape[1],) * 2, np.nan)
    for i, j in zip(*np.triu_indices(len(statistics), 1), strict=True):
        difference, scale = losses[:, i] - losses[:, j], losses[:, i].mean()
        statistics[i, j] = t_statistic(difference, horizon, ROUNDING * scale)
    return statistics


def clark_west(scores: Scores, horizon: int) -> np.ndarray:
    """For each series, the t statistic of (r − b)² − (r − f)² + (f − b)², with b the benchmark."""
    losses = scores.losses()
    adjusted = losses[:, -1:] - losses + scores.distance / scores.count[:, None]
    return np.array([t_statistic(s, horizon, ROUNDING * losses[:, -1].mean()) for s in adjusted.T])


def upper_tail(statistics: np.ndarray) -> np.ndarray:
    return norm.sf(statistics)


def critical_value(comparisons: int) -> float:
    """Of a one-sided test at 5%, with Bonferroni's correction."""
    return float(norm.isf(0.05 / comparisons))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted over all entries that are not NaN."""
    adjusted, tested = p_values.copy(), ~np.isnan(p_values)
    if tested.any():
        adjusted[tested] = multipletests(p_values[tested], method="holm")[1]
    return adjusted


def interval(
    statistic: Callable[[np.ndarray], np.ndarray], months: int, horizon: int, draws: int
) -> np.ndarray:
    """The 2.5th and 97.5th percentiles of a statistic under the stationary bootstrap, as (2, ...).

    `statistic` is given the positions of the months that were drawn.
    """
    bootstrap = StationaryBootstrap(block_months(months, horizon), np.arange(months), seed=SEED)
    return np.percentile(bootstrap.apply(statistic, draws), [2.5, 97.5], axis=0)


def confidence_set(losses: np.ndarray, horizon: int, draws: int) -> np.ndarray:
    """Each series' p-value for the model confidence set of Hansen, Lunde and Nason (2011), by the
    range statistic. The set of level 1 − α holds those above α."""
    gaps = np.abs(losses[:, :, None] - losses[:, None, :]).max(axis=0)
    distinct, twin = np.unique(
        (gaps <= ROUNDING * losses.mean(axis=0)).argmax(0), return_inverse=True
    )
    if len(distinct) == 1:
        return np.ones(len(twin))
    block = block_months(len(losses), horizon)
    procedure = MCS(losses[:, distinct], 0.1, draws, block, seed=SEED)
    procedure.compute()
    return procedure.pvalues.sort_index().to_numpy()[twin, 0]


def alpha(returns: np.ndarray, factors: np.ndarray) -> tuple[float, float, float, float]:
    """From least squares of (T,) returns on (T, F) factors: the intercept, its usual t statistic,
    R², and √12 · intercept/the regression's standard error. Months with a NaN are left out."""
    columns = np.column_stack([np.ones(len(returns)), factors])
    known = ~np.isnan(returns) & ~np.isnan(factors).any(axis=1)
    if known.sum() <= columns.shape[1] or not np.ptp(returns[known]):
        return np.nan, np.nan, np.nan, np.nan
    fit = OLS(returns[known], columns[known]).fit()
    return fit.params[0], fit.tvalues[0], fit.rsquared, np.sqrt(12 / fit.scale) * fit.params[0]
