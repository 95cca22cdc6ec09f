"""Measures of monthly decimal returns. Months are the first axis, and NaN is left out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gkx.analysis.scores import mean, ratio

RISK_AVERSION = 3
VARIANCE_MONTHS, FEWEST_VARIANCE_MONTHS = 60, 24
LEVERAGE = 1.5


def deviation(returns: np.ndarray) -> np.ndarray:
    """The standard deviation, with T − 1 degrees of freedom."""
    freedom = np.maximum((~np.isnan(returns)).sum(axis=0) - 1, 0)
    return np.sqrt(ratio(np.nansum((returns - mean(returns)) ** 2, axis=0), freedom))


def sharpe(returns: np.ndarray) -> np.ndarray:
    """√12 · mean/sd; NaN for a return that never varies."""
    return np.sqrt(12) * ratio(mean(returns), deviation(returns))


def cumulative_log(returns: np.ndarray) -> np.ndarray:
    """NaN from the month in which everything is lost."""
    returns = np.nan_to_num(returns)
    return np.log1p(np.where(returns > -1, returns, np.nan)).cumsum(axis=0)


def max_drawdown(returns: np.ndarray) -> np.ndarray:
    """The largest fall of the cumulative log return from its peak, which starts at 0."""
    path = cumulative_log(returns)
    return (np.maximum.accumulate(np.maximum(path, 0)) - path).max(axis=0)


def net(returns: np.ndarray, traded: np.ndarray, cost: float) -> np.ndarray:
    """Less `cost` for each unit traded in either leg, the last axis of `traded`."""
    return returns - cost * traded.sum(axis=-1)


def break_even(returns: np.ndarray, traded: np.ndarray) -> np.ndarray:
    """The cost at which the mean of `net` is 0; NaN where the gross mean is not positive."""
    gross, volume = mean(returns), mean(np.where(np.isnan(returns), np.nan, traded.sum(axis=-1)))
    return np.where(gross > 0, ratio(gross, volume), np.nan)


def implied_gain(returns: np.ndarray, r2: np.ndarray) -> np.ndarray:
    """√((SR² + R²)/(1 − R²)) − |SR| on monthly figures, annualised; NaN for a negative decimal R².

    The first term is that of an investor who may go short. With a signed SR, a forecast of zero
    would gain 2|SR| on a portfolio that lost money.
    """
    monthly, r2 = np.abs(sharpe(returns)) / np.sqrt(12), np.where(r2 >= 0, r2, np.nan)
    return np.sqrt(12) * (np.sqrt(ratio(monthly**2 + r2, 1 - r2)) - monthly)


def timing_gain(returns: np.ndarray, forecasts: np.ndarray, *, long_only: bool) -> np.ndarray:
    """The Sharpe ratio of holding forecast/(risk aversion × variance), less that of holding 1.

    Parameters
    ----------
    returns : (T,), of consecutive months
    forecasts : (T, series), NaN in the months that only serve the variance, which is that of the
        60 months before. A month with fewer than 24 of those is left out on both sides.
    """
    earlier = np.append(np.full(VARIANCE_MONTHS, np.nan), returns[:-1])
    past = sliding_window_view(earlier, VARIANCE_MONTHS).T
    enough = (~np.isnan(past)).sum(axis=0) >= FEWEST_VARIANCE_MONTHS
    variance = np.where(enough, deviation(past) ** 2, np.nan)
    weights = ratio(forecasts, RISK_AVERSION * variance[:, None])
    timed = (weights.clip(0, LEVERAGE) if long_only else weights) * returns[:, None]
    held = sharpe(np.where(np.isnan(timed), np.nan, returns[:, None]))
    return sharpe(timed) - held
