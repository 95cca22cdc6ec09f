"""Figures of R² and of portfolio returns."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gkx.report.exhibit import Exhibit
from gkx.report.figures.style import BLUE, GREY, LINES, legend, panels, zero_line


def r2_bars(exhibit: Exhibit) -> Figure:
    labels = exhibit.columns
    figure, grid = panels(exhibit.stamp, 3, columns=3, height=0.6 + 0.27 * len(labels), sharey=True)
    places = np.arange(len(labels))
    sides = [(exhibit.frame, BLUE, "This study"), (exhibit.published, "0.75", "Published")]
    for row, axes in enumerate(grid):
        values = [np.array(f.row(row)[1:], dtype=float) for f, _, _ in sides if f is not None]
        # OLS on all features can lose many times what the others gain. Its bar is cut short.
        top = np.nanmax(np.append(values, 0.1))
        floor = max(np.nanmin(np.append(values, 0)), -0.5 * top)
        for shift, side, (_, colour, name) in zip((-0.2, 0.2), values, sides, strict=False):
            axes.barh(places + shift, np.maximum(side, floor), 0.4, color=colour, label=name)
            cut = places[side < floor] + shift
            axes.plot(np.full(len(cut), floor), cut, "<", color=colour, ms=6)
            for place, value in zip(places + shift, side, strict=True):
                text = "" if np.isnan(value) else f" {value:z.2f}".replace("-", "−")
                axes.text(
                    max(np.nan_to_num(value), 0), place, text, fontsize=6.5, va="center_baseline"
                )
        axes.axvline(0, color="black", linewidth=0.5)
        limits = floor - 0.08 * top, top + 0.28 * (top - floor)
        axes.set(title=exhibit.words[exhibit.frame[row, 0]], xlim=limits, xlabel="R², percent")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params("y", length=0)
        axes.spines["left"].set_visible(False)
    grid[0].set_yticks(places, labels)
    grid[0].set_ylim(len(labels) - 0.4, -0.6)
    legend(figure, grid[0])
    return figure


def yearly(exhibit: Exhibit) -> Figure:
    frame = exhibit.frame.filter(pl.col("statistic") == "r2")
    labels, years = exhibit.columns[:-1] or exhibit.columns, frame["period"].cast(int)
    figure, grid = panels(exhibit.stamp, len(labels), columns=3, height=1.3, sharex=True)
    for label, axes in zip(labels, grid, strict=True):
        axes.plot(years, frame[label], marker="o", markersize=2.5, label="Model", **LINES[0])
        axes.plot(years, frame[:, -1], label="Training mean", linewidth=0.9, **LINES[1])
        axes.set_title(label)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        zero_line(axes)
    grid[0].xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    figure.supylabel("R², percent", fontsize=8)
    legend(figure, grid[0])
    return figure


def cumulative(exhibit: Exhibit) -> Figure:
    models = exhibit.frame.partition_by("model", as_dict=True)
    figure, grid = panels(exhibit.stamp, len(models), 3, height=1.35, sharex=True, sharey=True)
    for ((label,), part), axes in zip(models.items(), grid, strict=True):
        years = part["month"].dt.year() + part["month"].dt.month() / 12
        axes.plot(years, part["long"], label="Long", linewidth=1, **LINES[0])
        axes.plot(years, part["short"], label="Short", linewidth=1, **LINES[1])
        axes.plot(years, part["largest500"], label="Largest 500", color=GREY, lw=0.7, zorder=1)
        axes.set_title(label)
        zero_line(axes)
    grid[0].xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    grid[0].yaxis.set_major_locator(MaxNLocator(4))
    figure.supylabel("Cumulative log excess return", fontsize=8)
    legend(figure, grid[0])
    return figure
