"""One style for all figures: Okabe and Ito's colours, which colour-blind readers can tell apart,
with a dash pattern for each so that grey print loses nothing."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from math import ceil
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

WIDTH = 6.5  # inches: the line of a letter page with margins of one
BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#999999"
LINES: list[dict[str, Any]] = [
    {"color": colour, "linestyle": dashes}
    for colour, dashes in zip(
        (BLUE, ORANGE, GREEN, PINK, "black"),
        ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1))),
        strict=True,
    )
]
RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
}
LONGEST_NAME = 26


def styled() -> Any:
    """Matplotlib makes some parts only when it draws, so drawing needs this as building does."""
    return matplotlib.rc_context(RC)


def panels(
    stamp: str, count: int, columns: int, height: float, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A grid of panels `height` inches high. The title and the note are the caption's job."""
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = Figure((WIDTH, rows * height + 0.45), layout="constrained")
    if stamp:
        figure.suptitle(stamp, x=0.995, ha="right", fontsize=7, color="0.3")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in range(count, len(grid)):
        grid[unused].remove()
        grid[unused - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


def legend(figure: Figure, axes: Axes, title: str | None = None) -> None:
    """One legend under all panels, where it covers nothing."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), title=title)


def zero_line(axes: Axes) -> None:
    axes.axhline(0, color="0.75", linewidth=0.5, zorder=0)


def shortened(names: Sequence[str]) -> list[str]:
    """A long name keeps both ends: a product's macro predictor comes last."""
    half = LONGEST_NAME // 2
    return [n if len(n) <= LONGEST_NAME else f"{n[: half - 1]}…{n[-half:]}" for n in names]


def encoded(figure: Figure, kinds: Sequence[str] = ("png", "pdf")) -> Iterator[tuple[str, bytes]]:
    """The content of the figure's files. The same figure always gives the same bytes."""
    # Placed once. With a layout engine, every save would first draw the figure to no file.
    with styled():
        FigureCanvasAgg(figure)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
    for kind in kinds:
        file = BytesIO()
        with styled():
            figure.savefig(
                file,
                format=kind,
                dpi=200,
                metadata={"CreationDate": None} if kind == "pdf" else None,
            )
        yield kind, file.getvalue()
