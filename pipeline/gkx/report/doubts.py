"""What to distrust in a study, as sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gkx.models import MODELS, PUBLISHED, name_of
from gkx.months import month_text
from gkx.report.evaluation import MEAN, Evaluation

THIN_STOCKS = 100
# A setting that cannot go further is at no edge.
_LIMITS = {"components": (0,), "depth": (1,), "features": (1,), "rho": (0, 1), "l1": (0,)}
_LIMITS |= {"min_leaf": (1,), "leaves": (2,), "width": (1,)}


def by_topic(evaluation: Evaluation) -> dict[str, list[str]]:
    return of_fitting(evaluation) | {
        "The data": [*_data(evaluation)],
        "Flat forecasts": [*flat(evaluation)],
        "Missing and thin months": [*_short_years(evaluation), *_thin(evaluation)],
    }


def of_fitting(evaluation: Evaluation) -> dict[str, list[str]]:
    """The topics that need no forecast to be read."""
    return {
        "Missing models and windows": [*of_models(evaluation)],
        "Unconverged fits and collapsed networks": [*of_fits(evaluation)],
        "Settings at the edge of their grid": [*_edges(evaluation)],
    }


def _data(evaluation: Evaluation) -> Iterator[str]:
    facts = evaluation.study.panel.description
    yield from facts["remarks"]
    yield from (c["evidence"] for c in facts.get("checks", ()) if c["result"] == "doubtful")


def of_models(evaluation: Evaluation) -> Iterator[str]:
    study, shown = evaluation.study, evaluation.windows
    for key, failure in study.failures.items():
        outcome = "its earlier results are shown" if key in shown else "it is left out"
        yield f"The latest fit of {failure['label']} failed; {outcome}."
    if study.outdated:
        yield f"Left out, fitted on other data, years or design: {', '.join(study.outdated)}."
    for key, years in study.unfinished.items():
        count = len(set(years) & set(evaluation.refits))
        yield f"{name_of(key)} is unfinished, at {count} of {len(evaluation.refits)} windows."
    if absent := [MODELS[key].name for key in PUBLISHED if key not in shown]:
        yield f"Of the paper's 13 models, these are not shown: {', '.join(absent)}."


def of_fits(evaluation: Evaluation) -> Iterator[str]:
    checks = {
        "converged": (~pl.col("converged"), "did not converge"),
        "collapsed_seeds": (pl.col("collapsed_seeds") > 0, "has seeds with a flat forecast"),
    }
    for key, windows in evaluation.windows.items():
        for column, (condition, problem) in checks.items():
            if column in windows.columns and (count := len(windows.filter(condition))):
                yield f"{evaluation.labels[key]} {problem} in {count} of {len(windows)} windows."


def flat(evaluation: Evaluation) -> Iterator[str]:
    months = evaluation.scores("all").flat
    counts = {
        evaluation.labels[k]: months[:, evaluation.position(k)].sum() for k in evaluation.windows
    }
    if found := [f"{label} in {n}" for label, n in counts.items() if n and label != MEAN]:
        yield (
            f"Of {len(months)} months, some have one forecast for all stocks, and so an H-L return "
            f"of zero: {', '.join(found)}."
        )


def _edges(evaluation: Evaluation) -> Iterator[str]:
    for key, windows in evaluation.windows.items():
        settings = evaluation.study.manifests[key]["settings"]
        # An empty model would stay empty beyond the grid.
        found = _at_edges(settings, windows.filter(pl.col("complexity") > 0))
        if parts := [
            f"{edge}, in {count} of {len(windows)} windows" for edge, count in found if count
        ]:
            yield f"{evaluation.labels[key]}: {'; '.join(parts)}."


def _at_edges(settings: dict[str, Any], windows: pl.DataFrame) -> Iterator[tuple[str, float]]:
    settings = settings | {"size": settings.get("max_size")}
    for name, grid in settings.get("grid", {}).items():
        if set(map(type, grid)) <= {int, float}:
            settings[f"grid_{name}"] = grid
    for name in (name for name in settings if settings[name] and name in windows.columns):
        grid, chosen, shown = settings[name], windows[name], name.removeprefix("grid_")
        if name in ("trees", "epochs", "steps", "size"):
            # These are limits. Early stopping needs `patience` epochs to show.
            yield (
                f"{name} ran up to the limit of {grid}",
                (chosen > grid - settings.get("patience", 1)).sum(),
            )
        elif isinstance(grid, list) and len(set(grid)) > 1:
            for end, value in (("bottom", min(grid)), ("top", max(grid))):
                if value not in _LIMITS.get(name, ()):
                    yield (
                        f"{shown}={value:g}, the {end} of a grid of {len(grid)}",
                        (chosen == value).sum(),
                    )


def _short_years(evaluation: Evaluation) -> Iterator[str]:
    if absent := evaluation.unscored:
        total = len(evaluation.test)
        yield f"{len(absent)} of the {total} test months have no return: {_few(absent)}."


def _thin(evaluation: Evaluation) -> Iterator[str]:
    scores = evaluation.scores("all")
    years = scores.months // 12
    usual = np.array([np.median(scores.count[years == year]) for year in years])
    checks = {
        f"fewer than {THIN_STOCKS} stocks with a return": scores.count < THIN_STOCKS,
        "under half of their year's usual number of returns": scores.count < usual / 2,
    }
    for problem, thin in checks.items():
        if thin.any():
            months = scores.months[thin].tolist()
            yield f"{len(months)} of {len(thin)} months have {problem}: {_few(months)}."


def _few(months: list[int]) -> str:
    return ", ".join(map(month_text, months[:6])) + f" and {len(months) - 6} more" * (
        len(months) > 6
    )
