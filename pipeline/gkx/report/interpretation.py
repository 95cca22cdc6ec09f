"""What lies inside a study's saved fits: tuning curves, a tree's nodes and partial dependence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gkx import storage
from gkx.analysis import dependence, importance
from gkx.errors import GkxError
from gkx.models import bins, trees
from gkx.models.scaled import ScaledFit
from gkx.report.effects import known, training_months
from gkx.training import results

if TYPE_CHECKING:
    from gkx.study import Study

ROWS = 1000
# Along each axis, for one variable and for two.
POINTS = {1: 41, 2: 15}


def curves(study: "Study", key: str, test_year: int | None) -> pl.DataFrame:
    parts = []
    years = study.test_years(key, test_year)
    for year in years if key in study.fitted else ():
        description = storage.read_description(results.fit_path(study.out, key, year))
        if columns := description.get("curves"):
            part = pl.DataFrame(columns, dict.fromkeys(columns, pl.Float64))
            parts.append(part.select(pl.lit(year, pl.Int64).alias("test_year"), pl.all()))
    if not parts:
        return pl.DataFrame(schema={"test_year": pl.Int64})
    return pl.concat(parts).with_columns(pl.nth(1).cast(pl.Int64))


def tree(study: "Study", test_year: int | None) -> pl.DataFrame:
    panel = study.panel
    fit = study.fit("tree", study.test_years("tree", test_year)[-1])
    fit = fit.fit if isinstance(fit, ScaledFit) else fit
    assert isinstance(fit, trees.TreeFit)
    products = importance.variables(panel.characteristics, panel.macro)["product"]
    names = [*products, *(f"industry {code}" for code in fit.dummies)]

    def split(feature: int, threshold: int, left: int) -> tuple[object, ...]:
        if threshold == trees.LEAF:
            return (None,) * 4
        term = feature // len(panel.characteristics)
        cutoff = bins.cutoff(fit.edges, term, threshold) if feature < len(products) else 0.5
        return names[feature], cutoff, left, left + 1

    rows = map(split, fit.feature.tolist(), fit.threshold.tolist(), fit.left.tolist())
    schema = {"feature": pl.String, "threshold": pl.Float64, "left": pl.Int64, "right": pl.Int64}
    share = trees.improvements(fit.left, fit.value, fit.depth)[0]
    frame = pl.DataFrame(list(rows), schema, orient="row")
    return frame.with_columns(value=fit.value, share=share).with_row_index("node")


def partial_dependence(
    study: "Study", key: str, names: Sequence[str], test_year: int | None, rows: int | None
) -> pl.DataFrame:
    panel, months = study.panel, training_months(study, key)
    names = [known(name, (*panel.characteristics, *panel.macro)) for name in names]
    if len(set(names)) != len(names) or len(names) not in POINTS:
        raise GkxError("Partial dependence takes one name, or two different ones.")
    if rows is not None and rows < 1:
        raise GkxError(f"rows must be at least 1, not {rows}.")
    year = study.test_years(key, test_year)[-1]
    fit = study.fit(key, year)
    design, points = panel.sample(months[year]).design, POINTS[len(names)]

    def axis(name: str) -> dependence.Axis:
        if name in panel.characteristics:
            ranks = np.linspace(-1, 1, points).round(12)
            return dependence.Axis(False, panel.characteristics.index(name), ranks)
        term = 1 + panel.macro.index(name)
        low, high = np.quantile(design.macro[:, term], [0.05, 0.95])
        return dependence.Axis(True, term, np.unique(np.linspace(low, high, points)))

    axes, generator = list(map(axis, names)), np.random.default_rng(study.manifests[key]["seed"])
    drawn = generator.choice(design.n_rows, min(rows or ROWS, design.n_rows), replace=False)
    means = dependence.mean_forecasts(fit, design.take(np.sort(drawn)), axes)
    grids = np.meshgrid(*(axis.values for axis in axes), indexing="ij")
    columns = {name: grid.ravel() for name, grid in zip(names, grids, strict=True)}
    return pl.DataFrame(columns | {"forecast": 100 * means.ravel()})
