"""Marginal effects of a study's saved fits, averaged over its windows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gkx.analysis import marginal
from gkx.errors import GkxError, suggestion
from gkx.inputs.dates import parse_months
from gkx.inputs.headings import normalised

if TYPE_CHECKING:
    from gkx.study import Study

LEVELS = (-1.0, -0.5, 0.0, 0.5, 1.0)
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def of(study: "Study", key: str, pairs: Sequence[tuple[str, str | None]]) -> pl.DataFrame:
    """`characteristic`, `by`, `level`, `rank` and `effect` in percent, for (characteristic, by).

    `by` is another characteristic, whose `level` is a rank; a macro predictor such as "macro_bm",
    whose `level` is a quantile; or None.
    """
    panel, labels = study.panel, []
    curves: list[marginal.Curve] = []
    found: dict[float | None, marginal.Curve]
    for name, by in pairs:
        name, by = (
            known(name, panel.characteristics),
            by and known(by, (*panel.characteristics, *panel.macro)),
        )
        moving = panel.characteristics.index(name)
        if by == name:
            raise GkxError(f"{name} cannot be held while it moves. Choose another as `by`.")
        if not by:
            found = {None: marginal.Curve(moving)}
        elif by in panel.characteristics:
            other = panel.characteristics.index(by)
            found = {level: marginal.Curve(moving, (other, level)) for level in LEVELS}
        else:
            term = 1 + panel.macro.index(by)
            found = {q: marginal.Curve(moving, macro=(term, q)) for q in QUANTILES}
        labels += [(name, by, level) for level in found]
        curves += found.values()
    effects = []
    for year, months in training_months(study, key).items():
        history = panel.macro_terms(months)
        effects.append(
            marginal.effects(study.fit(key, year), curves, history, len(panel.characteristics))
        )
    schema = {"characteristic": pl.String, "by": pl.String, "level": pl.Float64}
    frame = pl.DataFrame(labels, schema, orient="row")
    ranked = frame.join(
        pl.DataFrame({"rank": marginal.RANKS}), how="cross", maintain_order="left_right"
    )
    return ranked.with_columns(effect=100 * np.mean(effects, axis=0).ravel())


def training_months(study: "Study", key: str) -> dict[int, range]:
    """By test year."""
    windows = study.windows(key)
    firsts, lasts = (parse_months(windows[f"training_{end}"].to_list()) for end in ("start", "end"))
    ends = zip(windows["test_year"], firsts, lasts, strict=True)
    return {year: range(first, last + 1) for year, first, last in ends}


def known(written: str, names: Sequence[str]) -> str:
    if (name := normalised(written)) not in names:
        raise GkxError(f"The panel has no {written}.{suggestion(name, names)}")
    return name
