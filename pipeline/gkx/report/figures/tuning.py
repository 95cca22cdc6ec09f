"""A criterion against the size of a model."""

from collections.abc import Mapping

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gkx.report.figures.style import LINES, panels, styled

# A frame of the sizes and what was measured at each, and the chosen size if there is one.
Curve = tuple[pl.DataFrame, int | None]

WORDS = {
    "size": "Features",
    "steps": "Steps",
    "trees": "Trees",
    "leaves": "Leaves",
    "width": "Hidden units",
    "training_error": "Training error",
    "validation_error": "Validation error",
    "cv_error": "Cross-validation error",
    "out_of_bag_error": "Out-of-bag error",
    "aic": "AIC",
    "aicc": "Corrected AIC",
    "bic": "BIC",
    "adjusted_r2": "Adjusted R²",
}


def curves(by_model: Mapping[str, Curve], stamp: str = "") -> Figure:
    """A panel per model and measure: training and validation errors lie far apart."""
    shown = [(label, name) for label, (frame, _) in by_model.items() for name in frame.columns[1:]]
    with styled():
        figure, grid = panels(stamp, len(shown), columns=3, height=1.8)
        for (label, name), axes in zip(shown, grid, strict=True):
            frame, chosen = by_model[label]
            axes.plot(frame[:, 0], frame[name], marker="." * (len(frame) < 30), **LINES[0])
            if chosen is not None:
                axes.axvline(chosen, linewidth=0.8, **LINES[1])
            axes.set(title=label, xlabel=WORDS[frame.columns[0]], ylabel=WORDS[name])
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.yaxis.set_major_locator(MaxNLocator(4))
    return figure
