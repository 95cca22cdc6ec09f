"""Whether the differences are more than noise: Table 3, intervals, tests and seeds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gkx.analysis import deciles, inference, performance
from gkx.analysis.forecasts import Forecasts
from gkx.analysis.scores import Scores, mean
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, Unsupported, frame_of
from gkx.report.exhibits import needs
from gkx.report.exhibits.accuracy import RANK_IC, WORDS
from gkx.report.options import Options

MODEL = {"model": "Model", "row_model": ""}


def diebold_mariano(evaluation: Evaluation, options: Options) -> Exhibit:
    labels = [*evaluation.labels.values()][:-1]
    if len(labels) < 2:
        raise Unsupported("It needs two models beside the mean: add another to models.")
    statistics = _pairs(evaluation)[:-1, :-1]
    usual, strict = inference.critical_value(1), inference.critical_value(len(labels) - 1)
    note = (
        "A positive statistic means that the column's model forecasts better than the row's. It is "
        "the mean of the monthly cross-sectional mean difference in squared errors, over its "
        f"standard error. {_newey_west(evaluation)} Bold: above {usual:.2f}, one-sided at 5%. "
        f"Star: above {strict:.2f}, Bonferroni's value for {len(labels) - 1} comparisons. Blank "
        "above the diagonal: the two give the same forecasts."
    )
    bold, starred = (_marked(statistics > limit, labels) for limit in (usual, strict))
    return Exhibit(_triangle(statistics, labels), note, words=MODEL, bold=bold, starred=starred)


def pairwise_holm(evaluation: Evaluation, options: Options) -> Exhibit:
    labels = [*evaluation.labels.values()]
    if len(labels) < 2:
        raise Unsupported("It needs a model beside the mean: add one to models.")
    adjusted = inference.holm(2 * inference.upper_tail(np.abs(_pairs(evaluation))))
    note = (
        "Two-sided p-values of the Diebold-Mariano statistics, adjusted by Holm's method for all "
        f"{np.isfinite(adjusted).sum()} pairs that differ. Bold: below 0.05. "
        f"{_newey_west(evaluation)}"
    )
    frame, bold = _triangle(adjusted, labels), _marked(adjusted < 0.05, labels)
    return Exhibit(frame, note, words=MODEL, digits=dict.fromkeys(labels, 3), bold=bold)


def yardsticks(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.returns(evaluation)
    scores = evaluation.scores("all")
    columns = {
        "r2": ("R²", scores.r2()),
        "r2_vs_mean": ("R² against the mean", scores.r2_vs_benchmark()),
        "r2_within": ("R² within months", scores.r2_within()),
        "rank_ic": ("Rank IC", 100 * mean(scores.rank_ic)),
        "rank_ic_t": (
            "t",
            [inference.t_statistic(s, evaluation.horizon) for s in scores.rank_ic.T],
        ),
    }
    note = (
        "In percent, except t. R² is against a forecast of zero; against each window's training "
        "mean; and with the month's mean taken out of both returns and forecasts, which leaves "
        f"only the cross-section. {RANK_IC} {_newey_west(evaluation)}"
    )
    return _by_model(evaluation, columns, note)


def against_the_mean(evaluation: Evaluation, options: Options) -> Exhibit:
    scores, models = _resampled(evaluation), evaluation.models
    statistics = inference.clark_west(scores, evaluation.horizon)
    p_values = inference.upper_tail(statistics)
    adjusted, survival = np.full((2, len(statistics)), np.nan)
    adjusted[models] = inference.holm(p_values[models])
    losses, draws = scores.losses()[:, models], options.settings.bootstrap
    survival[models] = inference.confidence_set(losses, evaluation.horizon, draws)
    columns = {
        "r2_vs_mean": ("R² against the mean", scores.r2_vs_benchmark()),
        "clark_west_t": ("Clark-West t", statistics),
        "clark_west_p": ("p", p_values),
        "holm_p": ("Holm p", adjusted),
        "mcs_p": ("MCS p", survival),
    }
    note = (
        "Clark and West's one-sided test against the training mean, on monthly cross-sectional "
        f"means; blank for a model that equals it. {_newey_west(evaluation)} Holm's adjustment is "
        "over the models tested. MCS p is that of Hansen, Lunde and Nason's model confidence set, "
        "by the range statistic on monthly mean squared errors; the models in bold form the 90% "
        "set. " + _bootstrap(evaluation, options)
    )
    bold = frozenset((int(row), "mcs_p") for row in np.flatnonzero(survival[models] > 0.1))
    digits = dict.fromkeys(("clark_west_p", "holm_p", "mcs_p"), 3)
    return _by_model(evaluation, columns, note, digits=digits, bold=bold)


def intervals(evaluation: Evaluation, options: Options) -> Exhibit:
    scores = _resampled(evaluation)
    names = {"r2": "R²", "r2_vs_mean": "R² vs mean"}
    spreads = evaluation.deciles("all") if evaluation.horizon == 1 else {}
    names |= {f"sharpe_{weighting}": f"Sharpe, {weighting.upper()}" for weighting in spreads}

    def statistics(months: np.ndarray) -> np.ndarray:
        drawn = scores.take(months)
        ratios = [performance.sharpe(sort.long_short[months]) for sort in spreads.values()]
        return np.concatenate([drawn.r2(), drawn.r2_vs_benchmark(), *ratios])

    count = len(scores.months)
    points, draws = statistics(np.arange(count)), options.settings.bootstrap
    # A draw of only months with a flat forecast earns nothing, and counts as a Sharpe ratio of 0.
    bounds = inference.interval(
        lambda m: np.nan_to_num(statistics(m)), count, evaluation.horizon, draws
    )
    values = np.vstack([points, np.where(np.isnan(points), np.nan, bounds)]).reshape(
        3, len(names), -1
    )
    columns: dict[str, tuple[str, np.ndarray]] = {}
    for (name, heading), (point, low, high) in zip(
        names.items(), values.swapaxes(0, 1), strict=True
    ):
        columns |= {
            name: (heading, point),
            f"{name}_low": ("from", low),
            f"{name}_high": ("to", high),
        }
    note = "Each estimate with its 95% percentile interval. R² is in percent. "
    note += "Sharpe ratios are those of decile 10 less decile 1, annualised. " * bool(spreads)
    note += f"{_bootstrap(evaluation, options)} The fits are held fixed."
    return _by_model(evaluation, columns, note)


def seeds(evaluation: Evaluation, options: Options) -> Exhibit:
    needs.returns(evaluation)
    rows = []
    for key in evaluation.windows:
        if evaluation.study.manifests[key]["settings"].get("seeds", 0) < 2:
            continue
        members = evaluation.saved(key).select("^seed_[0-9]+$").to_numpy(order="fortran").T
        forecasts, count = Forecasts(evaluation.rows, members), len(members)
        alone = {"r2": evaluation.scored(members).r2()}
        if evaluation.horizon == 1:
            for weighting, sort in deciles.sort(forecasts.months(), count).items():
                alone[f"sharpe_{weighting}"] = performance.sharpe(sort.long_short)
        for name, values in alone.items():
            ensemble = evaluation.metrics[name][evaluation.position(key)]
            spread = mean(values), performance.deviation(values), *_extremes(values)
            rows.append((name, evaluation.labels[key], count, [ensemble, *spread]))
    if not rows:
        raise Unsupported("It needs a network with two seeds or more: add nn3 to models.")
    statistic, model, counts, values = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    keys = {"statistic": statistic, "model": model, "seeds": counts}
    frame = frame_of(keys, ("ensemble", "mean", "sd", "min", "max"), values)
    note = (
        "The ensemble, and the spread of its seeds when each is used alone in every window. Seeds "
        "differ in their initial weights, and share their batches and tuned settings, so a rerun "
        "with another seed= can differ by more."
    )
    words = WORDS | {name: name.capitalize() for name in frame.columns[1:]} | {"sd": "SD"}
    return Exhibit(frame, note, keys=2, words=words, section=True)


def _extremes(values: np.ndarray) -> tuple[float, float]:
    return np.fmin.reduce(values), np.fmax.reduce(values)


def _pairs(evaluation: Evaluation) -> np.ndarray:
    needs.returns(evaluation)
    losses = evaluation.scores("all").losses()[:, evaluation.models]
    return inference.diebold_mariano(losses, evaluation.horizon)


def _triangle(values: np.ndarray, labels: list[str]) -> pl.DataFrame:
    return frame_of({"row_model": labels[:-1]}, labels[1:], values[:-1, 1:])


def _marked(marks: np.ndarray, labels: list[str]) -> frozenset[tuple[int, str]]:
    return frozenset((int(row), labels[column]) for row, column in np.argwhere(marks))


def _by_model(
    evaluation: Evaluation, columns: Mapping[str, tuple[str, Any]], note: str, **more: Any
) -> Exhibit:
    """`columns` holds each one's heading, and its value for every series."""
    values = np.transpose([column for _, column in columns.values()])[evaluation.models]
    frame = frame_of({"model": [*evaluation.labels.values()]}, list(columns), values)
    words = MODEL | {name: heading for name, (heading, _) in columns.items()}
    return Exhibit(frame, note, words=words, **more)


def _resampled(evaluation: Evaluation) -> Scores:
    scores = evaluation.scores("all")
    if not inference.can_resample(len(scores.months), evaluation.horizon):
        raise Unsupported(
            f"{len(scores.months)} test months are too few for a block bootstrap. It needs more "
            "test years: an earlier split.first_test_year."
        )
    return scores


def _newey_west(evaluation: Evaluation) -> str:
    lags = inference.lags(len(evaluation.scores("all").months), evaluation.horizon)
    return f"Standard errors are Newey-West, with Bartlett weights and {lags} lags."


def _bootstrap(evaluation: Evaluation, options: Options) -> str:
    block = inference.block_months(len(evaluation.scores("all").months), evaluation.horizon)
    return (
        f"The bootstrap is the stationary one over months: {options.settings.bootstrap:,} draws, "
        f"with a mean block of {block} months."
    )
