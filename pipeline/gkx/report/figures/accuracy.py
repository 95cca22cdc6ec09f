"""Figures of R² and of portfolio returns."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gkx.report.exhibit import Exhibit
from gkx.report.figures.style import BLUE, GREY, LINES, ORANGE, legend, panels, zero_line

SAMPLES = {"all": "All stocks", "top1000": "Largest 1,000", "bottom1000": "Smallest 1,000"}


def r2_bars(exhibit: Exhibit) -> Figure:
    figure, grid = panels(exhibit.stamp, len(exhibit.frame), columns=1, height=1.9)
    labels = exhibit.columns
    places = np.arange(len(labels))
    sides = [(exhibit.frame, BLUE, "This study"), (exhibit.published, "0.75", "Published")]
    for row, axes in enumerate(grid):
        values = [np.array(f.row(row)[1:], dtype=float) for f, _, _ in sides if f is not None]
        # OLS on all features can lose many times what the others gain. Its bar is cut short.
        top = np.nanmax(np.append(values, 0.1))
        floor = max(np.nanmin(np.append(values, 0)), -0.5 * top)
        for shift, side, (_, colour, name) in zip((-0.2, 0.2), values, sides, strict=False):
            shown = np.maximum(side, floor)
            bars = axes.bar(places + shift, shown, 0.4, color=colour, label=name)
            for bar, cut in zip(bars, shown > side, strict=True):
                bar.set(hatch="////" if cut else None, edgecolor="white", linewidth=0)
            texts = ["" if np.isnan(value) else f"{value:z.2f}".replace("-", "−") for value in side]
            backing = {"facecolor": "white", "linewidth": 0, "pad": 0.3}
            axes.bar_label(bars, texts, fontsize=6, rotation=90, padding=2, bbox=backing)
        axes.axhline(values[0][-1], color=ORANGE, ls="--", linewidth=0.8, label="Training mean")
        axes.axhline(0, color="black", linewidth=0.5)
        room = 0.4 * (top - floor)
        limits = floor - room * (floor < 0), top + 0.8 * room
        axes.set(title=SAMPLES[exhibit.frame[row, 0]], ylim=limits, ylabel="R², percent")
        axes.set_xticks(places, labels, fontsize=6.5, rotation=30 * (len(labels) > 10))
        axes.set_xlim(-0.6, len(labels) - 0.4)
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
