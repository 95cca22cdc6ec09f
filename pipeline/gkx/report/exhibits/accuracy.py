"""How well stocks' returns are forecast: Tables 1 and 2, other yardsticks, and breakdowns."""

from collections.abc import Mapping
from itertools import pairwise
from math import ceil

import numpy as np
import polars as pl

from gkx.analysis.forecasts import SIZE_GROUP
from gkx.months import month_text
from gkx.report import notes
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, Unsupported, frame_of
from gkx.report.exhibits import needs
from gkx.report.figures import accuracy as figures
from gkx.report.options import Options

SAMPLES = {"all": "All", "top1000": "Top 1,000", "bottom1000": "Bottom 1,000"}
WORDS = {
    "statistic": "",
    "r2": "R², percent",
    "r2_vs_mean": "R² against the training mean, percent",
    "rank_ic": "Rank IC, percent",
    "sharpe_vw": "Sharpe ratio of H-L, value-weighted",
    "sharpe_ew": "Sharpe ratio of H-L, equal-weighted",
    "long_short_vw": "Mean H-L return, value-weighted, percent a month",
    "size": "Size",
    "period": "Period",
    "micro": "Micro",
    "small": "Small",
    "large": "Large",
    "no_microcaps": "No microcaps",
}
RANK_IC = (
    "Rank IC is the mean monthly rank correlation of forecast and return, 0 where the forecast is "
    "flat."
)


def r2(evaluation: Evaluation, options: Options) -> Exhibit:
    values = [evaluation.scores(sample).r2()[evaluation.models] for sample in SAMPLES]
    scores, gaps = evaluation.scores("all"), []
    note = "No test row has a return, so nothing is scored."
    if len(scores.months):
        note = (
            f"Against a forecast of zero, on {scores.count.sum():,} stock-months from "
            f"{month_text(scores.months[0])} to {month_text(scores.months[-1])}. Mean is the "
            "training mean, which the paper does not show."
        )
    if evaluation.has_caps:
        sizes = evaluation.rows.group_by("month").agg(pl.col("market_cap").count())["market_cap"]
        thin = (sizes <= SIZE_GROUP).sum()
        note += " Top and bottom are each month's 1,000 largest and smallest stocks"
        note += f"; {thin} of {len(sizes)} months have no more than that." if thin else "."
    else:
        gaps.append(f"Top and bottom need {needs.CAPS}")
    frame = frame_of({"sample": [*SAMPLES]}, [*evaluation.labels.values()], values)
    return Exhibit(
        frame,
        note,
        gaps,
        figures.r2_bars,
        words=SAMPLES | {"sample": "Stocks"},
        published_below=True,
    )


def by_year(evaluation: Evaluation, options: Options) -> Exhibit:
    periods = {str(year): range(year, year + 1) for year in evaluation.years}
    frame = _by_period(evaluation, periods, ("r2", "r2_vs_mean", "long_short_vw"))
    note = "R² is pooled over each year's stock-months. H-L is decile 10 less decile 1."
    return Exhibit(frame, note, draw=figures.yearly, keys=2, words=WORDS, section=True)


def by_subperiod(evaluation: Evaluation, options: Options) -> Exhibit:
    years = evaluation.years
    firsts = options.settings.subperiods or [
        years[ceil(n * len(years) / 3) % len(years)] for n in (1, 2)
    ]
    if outside := [year for year in firsts if year not in years]:
        raise Unsupported(f"It needs report.subperiods among the test years, not {outside[0]}.")
    cuts = sorted({years[0], *firsts, years[-1] + 1})
    if len(cuts) < 3:
        raise Unsupported("It needs two subperiods: more test years, or other report.subperiods.")
    periods = {
        str(first) + f" to {stop - 1}" * (stop - first > 1): range(first, stop)
        for first, stop in pairwise(cuts)
    }
    frame = _by_period(evaluation, periods, _STATISTICS)
    return Exhibit(
        frame, f"{RANK_IC} Sharpe ratios are annualised.", keys=2, words=WORDS, section=True
    )


def by_size(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.returns(evaluation)
    needs.caps(evaluation)
    groups = ("micro", "small", "large", "no_microcaps")
    measured = {group: evaluation.measures(group) for group in groups}
    note = (
        "Microcaps lie below the month's 20th percentile of lagged market cap, and large stocks "
        f"above its median. {notes.breakpoints(evaluation)} Deciles are formed within each group, "
        f"and Sharpe ratios are annualised. {RANK_IC}"
    )
    frame = _stacked(evaluation, "size", measured, _STATISTICS)
    return Exhibit(frame, note, keys=2, words=WORDS, section=True)


_STATISTICS = ("r2", "r2_vs_mean", "rank_ic", "sharpe_vw", "sharpe_ew")


def _by_period(
    evaluation: Evaluation, periods: Mapping[str, range], statistics: tuple[str, ...]
) -> pl.DataFrame:
    needs.returns(evaluation)
    measured = {name: evaluation.measures("all", years) for name, years in periods.items()}
    return _stacked(evaluation, "period", measured, statistics)


def _stacked(
    evaluation: Evaluation,
    key: str,
    measured: Mapping[str, Mapping[str, np.ndarray]],
    statistics: tuple[str, ...],
) -> pl.DataFrame:
    pairs = [(name, part) for name in statistics for part in measured if name in measured[part]]
    keys = {"statistic": [name for name, _ in pairs], key: [part for _, part in pairs]}
    values = [measured[part][name][evaluation.models] for name, part in pairs]
    return frame_of(keys, [*evaluation.labels.values()], values)
