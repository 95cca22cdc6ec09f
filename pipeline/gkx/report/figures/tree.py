"""A drawing of a tree."""

from itertools import count

import polars as pl
from matplotlib.figure import Figure

from gkx.report.figures.style import GREY, panels, shortened, styled

# Sixteen leaves fill the line.
LEVELS = 4


def drawing(nodes: pl.DataFrame, stamp: str = "", percent: bool = False) -> Figure:
    """Of the frame that `Study.tree` gives. A branch that goes deeper ends in an ellipsis."""
    rows, ends = nodes.to_dicts(), count()
    places: dict[int, tuple[float, int]] = {}

    def place(node: int, level: int) -> float:
        row = rows[node]
        if row["left"] is None or level == LEVELS:
            across = float(next(ends))
        else:
            across = (place(row["left"], level + 1) + place(row["right"], level + 1)) / 2
        places[node] = across, level
        return across

    place(0, 0)
    width, depth = next(ends), max(level for _, level in places.values())
    with styled():
        figure, (axes,) = panels(stamp, 1, columns=1, height=0.75 * (depth + 1))
        for node, (across, level) in places.items():
            row = rows[node]
            value = f"{row['value']:z.2%}" if percent else f"{row['value']:z#.3g}".rstrip(".")
            lines, split = [value, f"({row['share']:.1%})"], row["left"] in places
            if split:
                gap = " " if width <= 6 or level < 2 else "\n"
                name = shortened([row["feature"]])[0].replace(" × ", f"{gap}× ")
                lines = [f"{name}{gap}< {row['threshold']:z.4g}", " ".join(lines)]
                for child in (row["left"], row["right"]):
                    corner, below = places[child]
                    axes.plot([across, corner, corner], [level, level, below], color=GREY, lw=0.8)
            elif row["left"] is not None:
                lines.append("…")
            box = {"fc": "white" if split else "0.93", "ec": "0.6", "lw": 0.5, "boxstyle": "round"}
            size, text = 8 if width <= 6 else 5.5, "\n".join(lines)
            axes.text(across, level, text, ha="center", va="center", fontsize=size, bbox=box)
        axes.set(xlim=(-0.5, width - 0.5), ylim=(depth + 0.45, -0.45))
        axes.set_axis_off()
    return figure
