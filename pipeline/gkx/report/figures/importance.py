"""Figures of complexity and importance."""

from collections.abc import Collection, Mapping
from math import ceil

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gkx.report.exhibit import Exhibit
from gkx.report.figures.style import BLUE, ORANGE, panels, shortened

LEADERS = 20
HEAT_MAP_ROWS = 100  # what a page holds, in two columns
ROW = 0.115  # inches


def complexity(exhibit: Exhibit, measures: Mapping[str, str]) -> Figure:
    figure, grid = panels(exhibit.stamp, len(measures), columns=2, height=1.7)
    for (label, measure), axes in zip(measures.items(), grid, strict=True):
        values = exhibit.frame[label].to_numpy()
        axes.plot(exhibit.frame["test_year"], values, "o-", color=BLUE, markersize=3, clip_on=False)
        axes.set(title=label, ylabel=measure, ylim=(0, 1.1 * max(values.max(), 1)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure


def leaders(exhibit: Exhibit) -> Figure:
    """Each model's largest shares, as bars."""
    labels, count = exhibit.columns, min(LEADERS, len(exhibit.frame))
    figure, grid = panels(exhibit.stamp, len(labels), columns=4, height=0.4 + 0.088 * count)
    for label, axes in zip(labels, grid, strict=True):
        bars(axes, exhibit.frame[:, 0], exhibit.frame[label], count)
        axes.set_title(label)
    figure.supxlabel("Share of importance, percent", fontsize=8)
    return figure


def bars(axes: Axes, names: pl.Series, shares: pl.Series, count: int) -> None:
    frame = pl.DataFrame({"name": names, "share": shares}).filter(pl.col("share") > 0)
    top = frame.sort("share", descending=True, maintain_order=True).head(count)
    axes.barh(range(len(top)), top["share"], color=BLUE)
    # Labels set now keep the style. Matplotlib would make them when drawing, and read $ as maths.
    axes.set_yticks(range(len(top)), shortened(top["name"].to_list()), fontsize=6)
    axes.tick_params("y", length=0, pad=2)
    axes.set(ylim=(count - 0.4, -0.6), xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(3))
    if top.is_empty():
        axes.set_xticks([])
        axes.text(0.5, 0.5, "Uses none", ha="center", color="0.3", transform=axes.transAxes)


def heat_map(exhibit: Exhibit, within: str = "model", marked: Collection[str] = ()) -> Figure:
    """The ranks within each column, of the first rows and of any that are `marked`."""
    names = exhibit.frame[:, 0]
    # What a model does not use is white, however many others tie with it.
    ranks = pl.when(pl.all() > 0).then(pl.all().rank(descending=True))
    wanted = names.is_in(list(marked))
    kept = wanted | ((~wanted).cum_sum() <= HEAT_MAP_ROWS - wanted.sum())
    last = max(2, min(len(names), 2 * HEAT_MAP_ROWS))
    values = exhibit.frame[exhibit.columns].select(ranks.clip(1, last)).filter(kept).to_numpy()
    shown = names.filter(kept).to_list()
    halves = 1 + (len(shown) > HEAT_MAP_ROWS // 2)
    rows = ceil(len(shown) / halves)
    figure, grid = panels(exhibit.stamp, halves, halves, height=0.9 + ROW * max(rows, 10))
    figure.set_layout_engine("constrained", wspace=0.06)
    step = ceil(len(exhibit.columns) * halves / 36)
    for first, axes in zip(range(0, len(shown), rows), grid, strict=True):
        part = np.s_[first : first + rows]
        mesh = axes.pcolormesh(
            values[part], cmap="Blues_r", vmin=1, vmax=1.1 * last + 1, ec="white", lw=0.2
        )
        places = np.arange(len(exhibit.columns)) + 0.5
        axes.set_xticks(places[::step], exhibit.columns[::step], fontsize=6.5, rotation=90)
        axes.set_yticks(np.arange(len(shown[part])) + 0.5, shortened(shown[part]), fontsize=6.5)
        for name, tick in zip(shown[part], axes.get_yticklabels(), strict=True):
            if name in marked:
                tick.set(color=ORANGE, fontweight="bold")
        axes.set_ylim(rows, 0)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    label = f"Rank within the {within}, of {len(names)}; white: no importance"
    label += f". {len(shown)} are shown" * (len(shown) < len(names))
    bar = figure.colorbar(mesh, ax=grid, label=label, location="bottom", aspect=70, pad=0.02)
    bar.ax.set_xlim(1, last)
    bar.ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
