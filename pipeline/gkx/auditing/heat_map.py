"""The figure of coverage: stocks by month, over the share of them that has each characteristic."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gkx import marks
from gkx.auditing.findings import COUNTS
from gkx.report.figures.style import BLUE, ORANGE, WIDTH, shortened, styled

ROW_INCHES, MOST_NAMES = 0.11, 450


def draw(coverage: pl.DataFrame, stamps: Sequence[str]) -> Figure:
    shares = coverage.drop(COUNTS)
    start = coverage["month"][0]
    edges = start.year + (start.month - 1 + np.arange(len(coverage) + 1)) / 12
    height = max(1.0, ROW_INCHES * min(shares.width, MOST_NAMES))
    with styled():
        figure = Figure((WIDTH, height + 2.3), layout="constrained")
        figure.suptitle(f"Coverage by the month of the return{marks.suffix(stamps)}")
        top, scale, grid = figure.subplots(3, height_ratios=[1.0, 0.08, height])
        stocks = coverage["stocks"].to_numpy()
        top.stairs(stocks, edges, color=BLUE, label="in the panel")
        scored = stocks * coverage["with a return"].to_numpy() / 100
        top.stairs(scored, edges, color=ORANGE, linestyle="--", label="with a return")
        top.set(ylabel="Stocks", xlim=(edges[0], edges[-1]), ylim=(0, 1.35 * stocks.max()))
        top.legend(ncols=2, loc="upper left", borderaxespad=0)
        image = grid.imshow(
            shares.to_numpy().T,
            cmap="Blues",
            vmin=0,
            vmax=100,
            aspect="auto",
            interpolation="nearest",
            extent=(edges[0], edges[-1], shares.width - 0.5, -0.5),
        )
        step = 1 + shares.width // MOST_NAMES
        grid.set_yticks(range(0, shares.width, step), shortened(shares.columns[::step]), fontsize=6)
        for axes in (top, grid):
            axes.locator_params("x", integer=True)
        figure.colorbar(image, scale, orientation="horizontal")
        scale.set_title("Percent of the month's stocks with a value")
    return figure
