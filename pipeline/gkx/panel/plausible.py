"""The checks on whole series: the returns' units, and the macro predictors' dates."""

import numpy as np
import polars as pl

from gkx.inputs.macro import PREFIX
from gkx.inputs.sources import Inputs
from gkx.panel.correlations import at_least, correlation, sums_of_ranks
from gkx.panel.trail import Trail

# The median size of monthly stock returns is near 0.06, and that of bonds near 0.01.
LARGEST_MEDIAN, SMALLEST_MEDIAN = 0.4, 0.002
LEAST_RETURNS = 30
OFFSETS = (-2, -1, 0, 1, 2)
STANDS_OUT, MARGIN = 0.35, 3.0
# These change with the index, in the month of its return.
VALUATIONS = ("the change in dp", "the change in ep")


def units(returns: pl.Series, inputs: Inputs, trail: Trail) -> None:
    sample = returns.gather_every(1 + len(returns) // 100_000).drop_nulls().to_numpy()
    if len(sample := sample[sample != 0]) < LEAST_RETURNS:
        return trail.note("units", "undecided", "There are too few returns to judge their units.")
    size, percent = np.median(abs(sample)), inputs.percent
    evidence = f"The median monthly gain or loss in {inputs.returns.name} is {100 * size:.3g}%."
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


def macro_timing(rows: pl.DataFrame, macro: pl.DataFrame, inputs: Inputs, trail: Trail) -> None:
    """A row of `macro` dated t may follow the stocks' mean return of t, and no later one."""
    assert inputs.macro
    names, file = list(inputs.macro.predictors), inputs.macro.table.name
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
    lead[-1] = lead[-1] * np.isin(labels, VALUATIONS)
    for offset in (1, 0, -1):
        if lead[offset][best := lead[offset].argmax()] <= STANDS_OUT:
            continue
        month = {1: "the next month", 0: "the same month", -1: "the month before"}[offset]
        evidence = (
            f"In {file}, {labels[best]} has a rank correlation of "
            f"{values[best, OFFSETS.index(offset)]:.2f} with the stocks' mean return of {month}."
        )
        if offset == 0 or (offset == 1 and inputs.settings.macro_lag):
            return trail.note("macro_timing", "passed", evidence)
        fix = (
            f"Its dates are a month too {'early' if offset == 1 else 'late'}, or the returns' are "
            "off. A macro row dated t must hold the values of t: gkx lags them itself. Use the "
            "file as published, and check data.timing and data.return_timing."
        )
        return trail.fail("macro_timing", evidence, fix)
    evidence = f"No predictor in {file} follows the market, so a shift in its dates may go unseen."
    trail.note("macro_timing", "undecided", evidence)
