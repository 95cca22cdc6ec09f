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


def dependence(exhibit: Exhibit) -> Figure:
    """A curve per model, or for two variables a map of colours."""
    parts, names = exhibit.frame.partition_by("model"), exhibit.columns[:-1]
    labels = [
        shortened([name])[0].replace("macro_", "Macro ")
        if name.startswith("macro_")
        else f"Rank of {shortened([name])[0]}"
        for name in names
    ]
    figure, grid = panels(exhibit.stamp, len(parts), 3, height=1.9, sharex=True, sharey=True)
    for part, axes in zip(parts, grid, strict=True):
        if len(names) == 1:
            axes.plot(part[names[0]], part["forecast"], **LINES[0])
        else:
            shape = part[names[0]].n_unique(), -1
            x, y, z = (part[name].to_numpy().reshape(shape) for name in (*names, "forecast"))
            # A flat forecast differs by rounding, which the scale must not magnify.
            middle, half = (z.max() + z.min()) / 2, max(z.max() - z.min(), 0.01) / 2
            shades = axes.pcolormesh(
                x, y, z, vmin=middle - half, vmax=middle + half, shading="nearest"
            )
            figure.colorbar(shades, ax=axes)
        axes.set_title(part["model"][0] + ": forecast, percent" * (len(names) - 1))
    figure.supxlabel(labels[0], fontsize=8)
    figure.supylabel([*labels, "Forecast, percent"][1], fontsize=8)
    return figure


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
