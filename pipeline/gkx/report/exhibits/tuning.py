"""How the last window's models came by their size."""

from collections.abc import Collection

import polars as pl

from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit
from gkx.report.figures import tuning
from gkx.report.figures.tree import LEVELS, drawing
from gkx.report.options import Options


def has_curves(evaluation: Evaluation, options: Options) -> bool:
    return bool(last_curves(evaluation, evaluation.windows))


def curves(evaluation: Evaluation, options: Options) -> Exhibit:
    found = last_curves(evaluation, evaluation.windows)
    frame = pl.concat(
        curve.unpivot(index=curve.columns[0], variable_name="measure").select(
            pl.lit(label).alias("model"),
            pl.lit(curve.columns[0]).alias("setting"),
            pl.nth(0).alias("size"),
            "measure",
            "value",
        )
        for label, (curve, _) in found.items()
    )
    note = (
        f"The fits for {evaluation.years[-1]}, at the chosen values of their other settings. A "
        "vertical line marks the chosen size. Errors are mean squared errors. The out-of-bag error "
        "chooses nothing: rows of one month share its shocks, which flatters it."
    )
    return Exhibit(frame, note, draw=lambda own: tuning.curves(found, own.stamp))


def tree(evaluation: Evaluation, options: Options) -> Exhibit:
    note = (
        f"The fit for {evaluation.years[-1]}, to a depth of at most {LEVELS}. A row goes left if "
        "the condition holds. Each node shows the mean excess return of its training rows, and "
        "their share. Characteristics are ranks in [−1, 1]."
    )
    nodes = evaluation.study.tree()
    return Exhibit(nodes, note, draw=lambda own: drawing(nodes, own.stamp, percent=True))


def last_curves(evaluation: Evaluation, keys: Collection[str]) -> dict[str, tuning.Curve]:
    found = {}
    for key in (key for key in evaluation.labels if key in keys):
        curve = evaluation.study.curves(key, evaluation.years[-1])
        if len(curve):
            chosen = evaluation.windows[key].row(-1, named=True).get(curve.columns[1])
            found[evaluation.labels[key]] = curve.drop("test_year"), chosen
    return found
