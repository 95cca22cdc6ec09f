"""Figures of marginal effects."""

import polars as pl
from matplotlib.figure import Figure

from gkx.report.exhibit import Exhibit
from gkx.report.figures.style import LINES, legend, panels, shortened, zero_line


def by_model(exhibit: Exhibit) -> Figure:
    return _curves(exhibit, pl.col("characteristic"), pl.col("model"), None)


def by_level(exhibit: Exhibit, legend: str) -> Figure:
    title = pl.format("{} by {}", "characteristic", pl.col("by").str.replace("^macro_", "macro "))
    return _curves(exhibit, title, pl.col("level").cast(str).str.replace("-", "−"), legend)


def _curves(exhibit: Exhibit, title: pl.Expr, line: pl.Expr, meaning: str | None) -> Figure:
    parts = exhibit.frame.with_columns(title=title, line=line).partition_by("title", as_dict=True)
    figure, grid = panels(exhibit.stamp, len(parts), columns=2, height=2.1)
    for ((name,), part), axes in zip(parts.items(), grid, strict=True):
        for style, curve in zip(LINES, part.partition_by("line"), strict=False):
            axes.plot(curve["rank"], curve["effect"], label=curve["line"][0], **style)
        moving = shortened([part["characteristic"][0]])[0]
        axes.set(xlabel=f"Rank of {moving}", xticks=[-1, -0.5, 0, 0.5, 1], xlim=(-1, 1))
        axes.set_title(moving + name.removeprefix(part["characteristic"][0]))
        zero_line(axes)
    figure.supylabel("Forecast, percent, centred", fontsize=8)
    legend(figure, grid[0], meaning)
    return figure
