"""The checks on whole series: the units of returns and caps, and the macro predictors' dates."""

import numpy as np
import polars as pl

from gkx.inputs.macro import PREFIX
from gkx.inputs.sources import Inputs
from gkx.panel.correlations import at_least, correlation, sums_of_ranks
from gkx.panel.probe import relative
from gkx.panel.trail import Trail

# The median size of monthly stock returns is near 0.06, and that of bonds near 0.01.
LARGEST_MEDIAN, SMALLEST_MEDIAN = 0.4, 0.002
LEAST_RETURNS, LEAST_CAPS = 30, 1000
# US bills have never paid more in a month, and no firm's log cap is larger in any currency.
HIGHEST_RATE, LARGEST_LOG = 0.015, 40
OFFSETS = (-3, -2, -1, 0, 1, 2, 3)
STANDS_OUT, MARGIN = 0.35, 3.0
# These change with the index, in the month of its return.
VALUATIONS = ("the change in dp", "the change in ep")


def units(returns: pl.Series, inputs: Inputs, trail: Trail) -> None:
    sample = returns.filter(returns != 0).to_numpy()
    if len(sample) < LEAST_RETURNS:
        return trail.note("units", "undecided", "There are too few returns to judge their units.")
    size, percent = np.median(abs(sample), overwrite_input=True), inputs.percent
    evidence = (
        f"The median monthly gain or loss in {inputs.returns.short_name} is {100 * size:.3g}%."
    )
    if size > LARGEST_MEDIAN and (sample > 0).mean() > 0.95:
        trail.fail("units", evidence, "These look like prices or gross returns; 5% must be 0.05.")
    elif size > LARGEST_MEDIAN:
        fix = (
            "Divide them by 100." if percent else "If they are in percent, set data.units=percent."
        )
        trail.fail("units", evidence, fix)
    elif percent and size < SMALLEST_MEDIAN:
        trail.fail("units", evidence, "They are decimals already: set data.units=decimal.")
    else:
        trail.note("units", "passed", evidence)


def rates(risk_free: pl.Series, trail: Trail) -> None:
    if (high := risk_free.filter(risk_free > HIGHEST_RATE).sort()).len():
        trail.note(
            "units",
            "doubtful",
            f"The risk-free return reaches {100 * high[-1]:.1f}% a month. If it is an annual rate, "
            "divide it by 12.",
        )


def caps_are_levels(caps: pl.Series, trail: Trail) -> bool:
    """Market caps are positive and skewed, which their logs and ranks are not."""
    sample = caps.drop_nulls().to_numpy()
    if len(sample) < LEAST_CAPS or sample.max() > LARGEST_LOG or np.ptp(sample) == 0:
        return True
    if (sample < 0).mean() < 0.1 and sample.mean() > 1.25 * np.median(sample):
        return True
    trail.note(
        "weights",
        "doubtful",
        f"The market caps run from {sample.min():.3g} to {sample.max():.3g} as logs or ranks do, "
        "so there are no value weights. Name caps in levels as data.columns.market_cap.",
    )
    return False


def macro_timing(rows: pl.DataFrame, macro: pl.DataFrame, inputs: Inputs, trail: Trail) -> None:
    """A row of `macro` dated t may follow the stocks' mean return of t, and no later one."""
    assert inputs.macro
    names, file = (
        macro.drop("month", "risk_free", strict=False).columns,
        inputs.macro.table.short_name,
    )
    market = rows.group_by("month").agg(pl.col("total").clip(-0.5, 0.5).mean()).drop_nulls()
    first, last = market["month"].sort().gather([0, -1])
    months = pl.int_range(first - 1, last + 1, dtype=pl.Int32, eager=True).to_frame("month")
    every = months.join(market, "month", "left").join(macro, "month", "left").sort("month")
    levels = every.select(names).to_numpy()
    series = np.hstack([levels, np.diff(levels, axis=0, prepend=np.nan)])
    labels = [
        f"{how}{name.removeprefix(PREFIX)}" for how in ("", "the change in ") for name in names
    ]
    returns = np.column_stack([every["total"].shift(-offset) for offset in OFFSETS])
    values, pairs = correlation(sums_of_ranks(series[None], returns[None])[0])
    # A series that is dated by a month follows its return, and not those of the months beside it.
    beside = np.maximum(abs(values[:, :-2]), abs(values[:, 2:]))
    lead = dict(
        zip(OFFSETS[1:-1], (at_least(values, pairs, MARGIN)[:, 1:-1] - beside).T, strict=True)
    )
    for offset in (2, 1, 0, -1, -2):
        # Other series may well follow the market with a delay.
        standing = lead[offset] * (np.isin(labels, VALUATIONS) | (offset >= 0))
        if standing[best := standing.argmax()] <= STANDS_OUT:
            continue
        evidence = (
            f"In {file}, {labels[best]} dated t has a rank correlation of "
            f"{values[best, OFFSETS.index(offset)]:.2f} with the stocks' mean return of "
            f"{relative(offset)}."
        )
        if 0 <= offset <= inputs.settings.macro_lag:
            return trail.note("macro_timing", "passed", evidence)
        fix = (
            f"Its dates are too {'early' if offset > 0 else 'late'}, or the returns' are "
            "off. A macro row dated t must hold the values of t: gkx lags them itself. Use the "
            "file as published, and check data.timing and data.return_timing."
        )
        return trail.fail("macro_timing", evidence, fix)
    evidence = f"No predictor in {file} follows the market, so a shift in its dates may go unseen."
    trail.note("macro_timing", "undecided", evidence)
