"""How a forecast depends on a characteristic: Figures 6 to 8, and partial dependence."""

from functools import partial

import polars as pl

from gkx.analysis import shares
from gkx.inputs.headings import normalised
from gkx.inputs.layouts import MARKET_CAP, SIZES
from gkx.report import effects, interpretation
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, Unsupported
from gkx.report.exhibits import needs
from gkx.report.exhibits.importance import focus
from gkx.report.figures import effects as figures
from gkx.report.options import Options

METHOD = (
    "The forecast, in percent, as one characteristic moves from its lowest rank to its highest. "
    "The other ranks are 0, no industry is set, and macro predictors are at their training "
    "medians. Each curve is averaged over windows and centred on its own mean."
)


def marginal(evaluation: Evaluation, options: Options) -> Exhibit:
    chosen, gaps = focus(evaluation, options)
    names, replaced = _shown(evaluation, options, chosen, ("mom1m", "retvol", MARKET_CAP, "acc"))
    keys = [key for key in evaluation.windows if key in ("enet", "glm", "rf", "gbrt", chosen)]
    frame = pl.concat(
        effects.of(evaluation.study, key, [(name, None) for name in names]).select(
            pl.lit(evaluation.labels[key]).alias("model"), pl.exclude("by", "level")
        )
        for key in keys
    )
    return Exhibit(frame, METHOD, gaps + replaced, figures.by_model)


def by_size(evaluation: Evaluation, options: Options) -> Exhibit:
    if not (size := next((n for n in SIZES if n in evaluation.study.panel.observed), None)):
        raise Unsupported(
            f"It needs size among the characteristics: {MARKET_CAP}, or data.add_size."
        )
    key, gaps = focus(evaluation, options)
    paper = ("mom1m", "mom12m", "retvol", "acc")
    names, replaced = _shown(evaluation, options, key, paper, without=size)
    if not names:
        raise Unsupported(f"It needs a characteristic beside {size}.")
    frame = effects.of(evaluation.study, key, [(name, size) for name in names])
    note = f"{evaluation.labels[key]}, at five ranks of size. {METHOD}"
    draw = partial(figures.by_level, legend=f"Rank of {size}")
    return Exhibit(frame, note, gaps + replaced, draw)


def by_macro(evaluation: Evaluation, options: Options) -> Exhibit:
    key, gaps = focus(evaluation, options)
    names, replaced = _shown(evaluation, options, key, (MARKET_CAP, "retvol"))
    paper, held = ("macro_bm", "macro_ntis"), needs.macro(evaluation)
    if not set(paper) <= set(held):
        replaced.append("The paper shows the macro predictors bm and ntis; see data.macro.")
    shown = sorted(held, key=lambda name: name not in paper)[:2]
    pairs = [(name, macro) for name in names[:2] for macro in shown]
    note = f"{evaluation.labels[key]}, at five training quantiles of a macro predictor. {METHOD}"
    draw = partial(figures.by_level, legend="Quantile of the macro predictor")
    return Exhibit(effects.of(evaluation.study, key, pairs), note, gaps + replaced, draw)


def partial_dependence(evaluation: Evaluation, options: Options) -> Exhibit:
    keys, names = (
        [key for key in evaluation.labels if key != "mean" and key in evaluation.study.fitted],
        options.settings.partial_dependence,
    )
    if not (keys and names):
        raise Unsupported("It needs a model other than the mean.")
    panel = evaluation.study.panel
    if absent := [n for n in names if normalised(n) not in (*panel.characteristics, *panel.macro)]:
        raise Unsupported(f"report.partial_dependence names {absent[0]}, which the panel lacks.")
    frame = pl.concat(
        evaluation.study.partial_dependence(key, *names).insert_column(
            0, pl.lit(evaluation.labels[key]).alias("model")
        )
        for key in keys
    )
    note = (
        f"The mean forecast, in percent, of the fit for {evaluation.years[-1]} over a seeded "
        f"sample of at most {interpretation.ROWS:,} of its training rows, with the values shown "
        "and all else as it was. A macro predictor runs from its 5% to its 95% training quantile."
    )
    return Exhibit(frame, note, draw=figures.dependence)


def _shown(
    evaluation: Evaluation, options: Options, key: str, paper: tuple[str, ...], without: str = ""
) -> tuple[list[str], list[str]]:
    """report.characteristics, or the paper's with the model's most important for any it lacks."""
    if asked := options.settings.characteristics:
        return [name for name in dict.fromkeys(map(normalised, asked)) if name != without], []
    observed = evaluation.study.panel.observed
    measured = shares.of_r2(evaluation.importance(key), "characteristic")
    ranked = measured.sort("share", descending=True, maintain_order=True)["variable"]
    absent = [name for name in paper if name not in observed]
    others = [name for name in ranked if name in observed and name not in (*paper, without)]
    gap = f"The paper shows {', '.join(absent)}, which data.characteristics lacks"
    gap += "; the most important of the others stand in." if others else "."
    return [n for n in paper if n in observed] + others[: len(absent)], [gap] * bool(absent)
