"""The paper's figures, drawn from the tables so that the two always agree."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gkx.models import MODELS
from gkx.report import tables
from gkx.report.render import Table
from gkx.study import Study

NAMES = (tables.R2, tables.COMPLEXITY, tables.SHARES, tables.ORDER)

WIDTH = 7.0  # inches
HEAT_MAP_ROWS = 100  # what a page holds
BLUE, GREY, ORANGE = "#0072B2", "#B4B4B4", "#D55E00"
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
}
SAMPLES = {"all": "All stocks", "top1000": "Largest 1,000", "bottom1000": "Smallest 1,000"}


def all_figures(study: Study, keys: Sequence[str], drawn: Sequence[Table]) -> dict[str, Figure]:
    by_name = {table.name: table for table in drawn}
    measures = {study.manifests[key]["label"]: MODELS[key].complexity for key in keys}
    figures = {}
    with matplotlib.rc_context(STYLE):
        if tables.R2 in by_name:
            figures[tables.R2] = _r2(by_name[tables.R2])
        if tables.COMPLEXITY in by_name:
            figures[tables.COMPLEXITY] = _complexity(by_name[tables.COMPLEXITY], measures)
        if tables.SHARES in by_name:
            figures[tables.SHARES] = _top_characteristics(by_name[tables.SHARES])
            figures[tables.ORDER] = _heat_map(by_name[tables.SHARES], by_name[tables.ORDER])
    return figures


def _panels(table: Table, count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """A figure under the table's heading and over its note, with panels `height` inches high."""
    columns, note = min(columns, count), textwrap.wrap(table.note, 145)
    rows = ceil(count / columns)
    figure = Figure((WIDTH, rows * height + 0.5 + 0.11 * len(note)), layout="constrained")
    figure.suptitle(table.heading, fontsize=10, fontweight="bold")
    figure.supxlabel("\n".join(note), x=0.01, ha="left", fontsize=6, color="0.3")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def _r2(table: Table) -> Figure:
    assert table.published is not None
    figure, panels = _panels(table, len(table.frame), columns=1, height=2.0)
    labels = table.frame.columns[1:]
    places = np.arange(len(labels))
    for row, axes in enumerate(panels):
        ours, theirs = (
            np.array(f.row(row)[1:], dtype=float) for f in (table.frame, table.published)
        )
        # OLS on all features can lose many times what the others gain. Its bar is cut short.
        top = 1.25 * np.nanmax([*ours, *theirs, 0.1])
        bottom = max(np.nanmin([*ours, *theirs, 0]) - 0.15 * top, -0.6 * top)
        for shift, values, colour, name in (
            (-0.2, ours, BLUE, "This study"),
            (0.2, theirs, GREY, "Published"),
        ):
            shown = np.maximum(values, bottom + 0.12 * top)
            bars = axes.bar(places + shift, shown, 0.4, color=colour, label=name)
            for bar, cut in zip(bars, shown > values, strict=True):
                bar.set(hatch="///" if cut else None, edgecolor="white", linewidth=0)
            axes.bar_label(bars, [_bar_text(value) for value in values], fontsize=5)
        axes.axhline(ours[-1], color=ORANGE, linestyle="--", linewidth=0.8, label="Training mean")
        axes.axhline(0, color="black", linewidth=0.5)
        axes.set(title=SAMPLES[table.frame[row, 0]], ylim=(bottom, top), ylabel="R², percent")
        axes.set_xticks(places, labels, fontsize=6.5)
        axes.set_xlim(-0.6, len(labels) - 0.4)
    panels[0].legend(loc="lower right", ncols=3)
    return figure


def _bar_text(value: float) -> str:
    """At most five characters, so that neighbours do not collide."""
    digits = 0 if abs(value) >= 10 else 1 if value <= -1 else 2
    return "" if np.isnan(value) else f"{value:z.{digits}f}"


def _complexity(table: Table, measures: dict[str, str | None]) -> Figure:
    labels = table.frame.columns[1:]
    figure, panels = _panels(table, len(labels), columns=2, height=1.8)
    for label, axes in zip(labels, panels, strict=True):
        values = table.frame[label].to_numpy()
        axes.plot(table.frame["test_year"], values, "o-", color=BLUE, markersize=3, clip_on=False)
        axes.set(title=label, ylabel=measures[label], ylim=(0, 1.1 * max(values.max(), 1)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.ticklabel_format(useOffset=False)
    return figure


def _top_characteristics(table: Table) -> Figure:
    labels, count = table.frame.columns[1:], min(20, len(table.frame))
    figure, panels = _panels(table, len(labels), columns=3, height=0.6 + 0.1 * count)
    for label, axes in zip(labels, panels, strict=True):
        top = table.frame.fill_null(0).sort(label, descending=True, maintain_order=True).head(count)
        # Labels set now keep STYLE. Matplotlib would make them when drawing, and read $ as maths.
        axes.barh(range(count), top[label], color=BLUE, tick_label=top["acronym"].to_list())
        axes.set(title=label, ylim=(count - 0.4, -0.6), xlim=(0, None))
        axes.tick_params(labelsize=6.5)
        if not top[label].sum():
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "Uses none", ha="center", color="0.3", transform=axes.transAxes)
    return figure


def _heat_map(shares: Table, order: Table) -> Figure:
    frame, count = shares.frame, min(len(shares.frame), HEAT_MAP_ROWS)
    if count < len(frame):
        order = replace(order, note=f"The first {count} of {len(frame)}. {order.note}")
    figure, (axes,) = _panels(order, 1, columns=1, height=1.2 + 0.09 * max(count, 20))
    values = frame.drop("acronym")
    # A characteristic that a model does not use is white, however many others tie with it.
    ranks = values.select(pl.when(pl.all() > 0).then(pl.all().rank(descending=True))).to_numpy()
    image = axes.imshow(ranks[:count], "Blues_r", aspect="auto", vmin=1, vmax=max(len(frame), 2))
    axes.set_xticks(range(values.width), values.columns, fontsize=6.5)
    axes.set_yticks(range(count), frame["acronym"][:count], fontsize=6.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(image, ax=axes, label="Rank within the model", fraction=0.03, aspect=30)
    bar.ax.invert_yaxis()
    return figure
