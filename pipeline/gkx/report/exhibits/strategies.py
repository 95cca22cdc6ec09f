"""Portfolios sorted on forecasts: Tables 7, 8, A.9 and A.10, Figure 9, and trading costs."""

import numpy as np
import polars as pl

from gkx.analysis import inference, performance
from gkx.analysis.deciles import NAMES
from gkx.analysis.scores import mean
from gkx.inputs.french import FACTORS
from gkx.months import month_end, month_text
from gkx.report import doubts, notes
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, frame_of
from gkx.report.exhibits import needs
from gkx.report.figures import accuracy as figures
from gkx.report.options import Options

WORDS = {
    "vw": "Value-weighted",
    "ew": "Equal-weighted",
    "statistic": "",
    "decile": "Decile",
    "pred": "Pred",
    "avg": "Avg",
    "sd": "SD",
    "sharpe": "SR",
    "max_drawdown_pct": "Max drawdown, %",
    "max_1m_loss_pct": "Worst month's loss, %",
    "turnover_pct": "Turnover, %",
    "mean_return_pct": "Mean return, %",
    "ff6_alpha_pct": "Alpha, %",
    "alpha_t": "t of alpha",
    "ff6_r2_pct": "R², %",
    "information_ratio": "Information ratio",
    "break_even_bps": "Break-even cost, bp",
}


def deciles(evaluation: Evaluation, options: Options, weighting: str, group: str) -> Exhibit:
    needs.monthly_returns(evaluation)
    if weighting == "vw" or group != "all":
        needs.caps(evaluation)
    sort = evaluation.deciles(group)[weighting]
    returns = sort.returns
    columns = [mean(sort.predicted), mean(returns), performance.deviation(returns)]
    if evaluation.study.target != "excess":
        columns[0] = columns[0] * np.nan  # it is no return
    values = np.stack([*(100 * c for c in columns), performance.sharpe(returns)], axis=-1)
    # The paper leaves out OLS on all features, so it follows the paper's.
    keys = sorted(evaluation.labels, key=lambda key: key in ("ols", "mean"))
    labels = {
        "model": [evaluation.labels[key] for key in keys for _ in NAMES],
        "decile": NAMES * len(keys),
    }
    values = values[[evaluation.position(key) for key in keys]]
    frame = frame_of(labels, ("pred", "avg", "sd", "sharpe"), values)
    note = (
        "The mean forecast, and the mean and standard deviation of the excess return, in percent a "
        f"month; and the annualised Sharpe ratio. {_sorting(evaluation)}"
    )
    if weighting == "vw":
        unknown = evaluation.rows.drop_nulls("realized")["market_cap"].null_count()
        note += (
            f" Weights are lagged market caps; {unknown:,} stock-months without one are left out."
        )
    if group != "all":
        note += " Stocks below the 20th size percentile, or without a market cap, are left out. "
        note += notes.breakpoints(evaluation)
    return Exhibit(frame, note, keys=2, words=WORDS, section=True, across=4)


def risk(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.monthly_returns(evaluation)
    sorts = evaluation.deciles("all")
    factors, gaps = _factors(sorts["ew"].months, options.factors)
    losses = {}
    regressions: dict[tuple[str, str], np.ndarray] = {}
    for weighting, sort in sorts.items():
        returns = sort.long_short
        held = np.where(np.isnan(returns).all(axis=0), np.nan, 1)  # value weights need caps
        losses[weighting, "max_drawdown_pct"] = 100 * performance.max_drawdown(returns) * held
        losses[weighting, "max_1m_loss_pct"] = -100 * np.fmin.reduce(returns)
        losses[weighting, "turnover_pct"] = 100 * mean(sort.traded[1:].mean(axis=2)) * held
        fits = np.transpose([inference.alpha(series, factors) for series in returns.T])
        names = "mean_return_pct", "ff6_alpha_pct", "alpha_t", "ff6_r2_pct", "information_ratio"
        values = 100 * mean(returns), 100 * fits[0], fits[1], 100 * fits[2], fits[3]
        regressions |= {(weighting, name): row for name, row in zip(names, values, strict=True)}
    note = (
        f"{_sorting(evaluation)} The drawdown is that of the cumulative log return, blank if a "
        "month loses everything; the worst month is a simple return. Turnover is the sum of "
        "absolute changes from a leg's drifted weights, averaged over the two legs and over "
        "months. Alpha is monthly, against the Fama-French five factors and momentum, with the "
        "usual least-squares t. The information ratio is √12 × alpha over the regression's "
        "standard error."
    )
    gaps += needs.value_weights(evaluation)
    frame = _by_weighting(evaluation, losses | regressions)
    return Exhibit(frame, note, gaps, keys=2, words=WORDS, section=True)


def costs(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.monthly_returns(evaluation)
    rows, words = {}, dict(WORDS)
    for weighting, sort in evaluation.deciles("all").items():
        for cost in sorted({0, *options.settings.costs}):
            net = performance.net(sort.long_short, sort.traded, cost / 1e4)
            # A flat forecast holds the same stocks in both legs, and has no risk to divide by.
            ratios = np.where(
                performance.deviation(sort.long_short) > 0, performance.sharpe(net), np.nan
            )
            for name, word, values in (
                ("mean_return_pct", "Mean return, %", 100 * mean(net)),
                ("sharpe", "Sharpe ratio", ratios),
            ):
                rows[weighting, f"{name}_at_{cost:g}bps"] = values
                words[f"{name}_at_{cost:g}bps"] = (
                    f"{word}, at {cost:g} bp" if cost else f"{word}, gross"
                )
        rows[weighting, "break_even_bps"] = 1e4 * performance.break_even(
            sort.long_short, sort.traded
        )
    note = (
        "H-L after a cost on every amount bought or sold in either leg, the first purchase "
        "included. The cost is the same for all stocks, which flatters equal weights, and there is "
        "no fee for borrowing. The break-even cost takes the mean return to zero; it is blank "
        "where the gross mean is not positive. Returns are monthly, and Sharpe ratios annualised."
    )
    gaps = needs.value_weights(evaluation)
    return Exhibit(_by_weighting(evaluation, rows), note, gaps, keys=2, words=words, section=True)


def cumulative(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.monthly_returns(evaluation)
    needs.caps(evaluation)
    sort, portfolios = evaluation.deciles("all")["vw"], evaluation.portfolios
    market = portfolios.returns[sort.months - portfolios.months[0], 0]
    frames = []
    for key in [key for key in evaluation.labels if key != "mean"] or ["mean"]:
        legs = np.column_stack([sort.returns[:, evaluation.position(key), [9, 0, 10]], market])
        keys = {"model": [evaluation.labels[key]] * len(legs), "month": sort.months}
        names = "long", "short", "long_short", "largest500"
        frames.append(frame_of(keys, names, performance.cumulative_log(legs)))
    note = (
        "Cumulative log excess returns of the value-weighted deciles 10 (long) and 1 (short). The "
        f"500 largest stocks stand in for the S&P 500. {_sorting(evaluation)}"
    )
    frame = pl.concat(frames).with_columns(month=month_end(pl.col("month")))
    return Exhibit(frame, note, draw=figures.cumulative, keys=2)


def _sorting(evaluation: Evaluation) -> str:
    rule = (
        "Stocks are sorted monthly on the forecast, and H-L is decile 10 less decile 1. Tied "
        "forecasts are spread pro rata over the deciles that they span, and a stock without a "
        "return is left out after the sort."
    )
    return " ".join([rule, *doubts.flat(evaluation)])


def _by_weighting(evaluation: Evaluation, rows: dict[tuple[str, str], np.ndarray]) -> pl.DataFrame:
    keys = dict(zip(("weighting", "statistic"), zip(*rows, strict=True), strict=True))
    values = [row[evaluation.models] for row in rows.values()]
    return frame_of(keys, [*evaluation.labels.values()], values)


def _factors(months: np.ndarray, factors: pl.DataFrame) -> tuple[np.ndarray, list[str]]:
    """The (months, 6) factor returns, NaN where unknown, and what is lacking."""
    if absent := [name for name in FACTORS if name not in factors.columns]:
        gap = f"Alphas need {', '.join(absent)}: name Ken French's files of five factors and of "
        return np.full((len(months), 1), np.nan), [f"{gap}momentum in data.factors."]
    wanted = pl.DataFrame({"month": months})
    values = (
        wanted.join(factors, "month", "left", maintain_order="left").select(*FACTORS).to_numpy()
    )
    unknown = months[np.isnan(values).any(axis=1)]
    if not len(unknown):
        return values, []
    return values, [
        f"Alphas leave out {len(unknown)} of {len(months)} months, from {month_text(unknown[0])} "
        f"to {month_text(unknown[-1])}: they need files that cover these in data.factors."
    ]
