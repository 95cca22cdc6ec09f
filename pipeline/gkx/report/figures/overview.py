"""One model on one page, for its MLflow run."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gkx.analysis import performance, shares
from gkx.report import notes
from gkx.report.evaluation import Evaluation
from gkx.report.figures.importance import bars
from gkx.report.figures.style import LINES, panels, styled, zero_line


def overview(evaluation: Evaluation, key: str) -> Figure:
    with styled():
        monthly, position = evaluation.horizon == 1, evaluation.position(key)
        stamp = ", ".join(filter(None, (evaluation.labels[key], notes.stamp(evaluation))))
        figure, (yearly, importance, *rest) = panels(stamp, 2 + monthly, columns=3, height=2.0)
        r2 = np.array([evaluation.measures("all", [year])["r2"] for year in evaluation.years])
        for style, series, name in zip(LINES, (position, -1), ("Model", "Mean"), strict=False):
            yearly.plot(evaluation.years, r2[:, series], label=name, marker=".", **style)
        yearly.set_title("R² by year, percent")
        measured = shares.of_r2(evaluation.importance(key), "characteristic")
        bars(importance, measured["variable"], measured["share"], 10)
        importance.set_title("Importance, percent")
        for axes in rest:
            for style, (name, sort) in zip(LINES, evaluation.deciles("all").items(), strict=False):
                path = performance.cumulative_log(sort.long_short[:, position])
                if not np.isnan(sort.long_short[:, position]).all():
                    axes.plot((sort.months + 1) / 12, path, label=name.upper(), **style)
            axes.set_title("H-L, cumulative log return")
        for axes in (yearly, *rest):
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
            if axes.lines:
                axes.legend(fontsize=6, handlelength=2)
            zero_line(axes)
    return figure
