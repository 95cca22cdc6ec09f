"""The checks on whole series: the returns' units, and the macro predictors' dates."""

import numpy as np
import polars as pl

from gkx.inputs.macro import PREFIX
from gkx.inputs.sources import Inputs
from gkx.panel.trail import Trail

# The median size of monthly stock returns is near 0.06, and that of bonds near 0.01.
LARGEST_MEDIAN, SMALLEST_MEDIAN = 0.4, 0.002
LEAST_RETURNS, LEAST_MONTHS = 30, 24
TRACKS, MARGIN = 0.45, 3.0
# These change with the index, in the month of its return.
VALUATIONS = (f"{PREFIX}dp", f"{PREFIX}ep")


def units(returns: pl.Series, inputs: Inputs, trail: Trail) -> None:
    sample = returns.gather_every(1 + len(returns) // 100_000).drop_nulls().to_numpy()
    if len(sample := sample[sample != 0]) < LEAST_RETURNS:
        return trail.note("units", "undecided", "There are too few returns to judge their units.")
    size, percent = np.median(abs(sample)), inputs.settings.units == "percent"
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
    market = rows.group_by("month").agg(pl.col("total").clip(-0.5, 0.5).mean())
    names, file = list(inputs.macro.predictors), inputs.macro.table.name
    earlier = macro.select(pl.col("month") + 1, *names)
    both = macro.join(earlier, "month", "left", suffix=" before")
    series = {name: pl.col(name) for name in names}
    series |= {f"the change in {n}": pl.col(n) - pl.col(f"{n} before") for n in names}
    both = both.select("month", **series)

    def following(offset: int) -> dict[str, tuple[float, float]]:
        """Each series' rank correlation with the return `offset` months on, and a lower bound."""
        joined = both.join(market.with_columns(pl.col("month") - offset), "month").drop_nulls()
        if len(joined) < LEAST_MONTHS:
            return dict.fromkeys(series, (0.0, 0.0))
        found = joined.select(pl.corr(n, "total", method="spearman").alias(n) for n in series)
        values = np.nan_to_num(found.to_numpy()[0])
        sure = np.tanh(np.arctanh(np.minimum(abs(values), 0.9999)) - MARGIN / len(joined) ** 0.5)
        return dict(zip(series, zip(values, sure, strict=True), strict=True))

    found = {offset: following(offset) for offset in (-1, 0, 1)}
    anchors = [f"the change in {name}" for name in VALUATIONS if name in names]
    for offset, candidates in ((1, list(series)), (0, list(series)), (-1, anchors)):
        name = max(candidates, key=lambda name: found[offset][name][1], default=None)
        if not name or found[offset][name][1] <= TRACKS:
            continue
        # A series of monthly averages follows two months.
        if offset == -1 and abs(found[0][name][0]) > TRACKS / 2:
            continue
        month = {1: "the next month", 0: "the same month", -1: "the month before"}[offset]
        evidence = (
            f"In {file}, {name.replace(PREFIX, '')} has a rank correlation of "
            f"{found[offset][name][0]:.2f} with the stocks' mean return of {month}."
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
