"""What the models use: Figures 3 to 5 and A.1 to A.5, and Table 4."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from gkx.analysis import shares
from gkx.models import FURTHER, LEARNED, MODELS, name_of
from gkx.panel import placebo
from gkx.report.evaluation import Evaluation
from gkx.report.exhibit import Exhibit, Unsupported
from gkx.report.exhibits import needs
from gkx.report.figures import importance as figures
from gkx.report.options import Options

# The paper ranks the predictors of these. OLS-3 has no macro predictor.
INTERACTED = (*LEARNED, *FURTHER)
RANKED = ("ols3", *INTERACTED)
TREES = ("rf", "gbrt", "tree", "bagging")
PRINTED_PRODUCTS = 40
FALL = (
    "The fall in training R² when {} and the fit is kept, averaged over windows, floored at zero "
    "and scaled to sum to 100; blank where a model uses none."
)
ORDER = "Ordered by the sum of each model's ranks of importance."
HEADINGS = {
    "acronym": "Characteristic",
    "macro": "Predictor",
    "product": "Product",
    "rank": "Rank",
    "test_year": "Year",
}
_exhibit = partial(Exhibit, headings=HEADINGS)
_ZEROED = "a characteristic and its products are zero (sic2: all industry dummies)"


def complexity(evaluation: Evaluation, options: Options) -> Exhibit:
    named = {key: MODELS[key].complexity for key in evaluation.labels if key in MODELS}
    for key in evaluation.own:
        if evaluation.windows[key]["complexity"].is_finite().all():
            named[key] = "Non-zero features, or its own measure"
    tuned = {key: evaluation.labels[key] for key, measure in named.items() if measure}
    if not tuned:
        raise Unsupported("It needs one of pls, pcr, enet, glm, rf and gbrt in models.")
    columns = {label: evaluation.windows[key]["complexity"] for key, label in tuned.items()}
    measures = {label: str(named[key]) for key, label in tuned.items()}
    note = "; ".join(f"{label}: {measure.lower()}" for label, measure in measures.items()) + "."
    frame = pl.DataFrame({"test_year": evaluation.refits, **columns})
    draw = partial(figures.complexity, measures=measures)
    return _exhibit(frame, note, draw=draw)


def characteristics(evaluation: Evaluation, options: Options) -> Exhibit:
    keys = _among(evaluation, RANKED)
    frame = _ordered(_side_by_side(evaluation, keys, partial(shares.of_r2, kind="characteristic")))
    note = f"{FALL.format(_ZEROED)} {_sample(evaluation, keys, 'importance_rows')}"
    return _exhibit(frame, note, draw=figures.leaders)


def order(evaluation: Evaluation, options: Options) -> Exhibit:
    ranked = characteristics(evaluation, options)
    frame = ranked.frame.select("acronym").with_row_index("rank", 1)
    return _exhibit(
        frame,
        f"{ORDER} {ranked.note}",
        draw=lambda own: figures.heat_map(replace(own, frame=ranked.frame)),
    )


def macro(evaluation: Evaluation, options: Options, kind: str) -> Exhibit:
    needs.macro(evaluation)
    keys = _among(evaluation, INTERACTED)
    frame = _side_by_side(evaluation, keys, partial(shares.of_r2, kind=kind), "macro")
    note = FALL.format("a macro predictor is held at its training mean")
    if kind == "macro":
        note = FALL.format("a macro predictor is zero") + (
            " In real data zero is far outside the range of dp and ep, which inflates their shares;"
            " table4_macro_importance_at_mean avoids that."
        )
    frame = frame.with_columns(pl.col("macro").str.strip_prefix("macro_"))
    return _exhibit(frame, f"{note} {_sample(evaluation, keys, 'importance_rows')}")


def over_time(evaluation: Evaluation, options: Options) -> Exhibit:
    key, gaps = focus(evaluation, options)
    windows = evaluation.importance(key).partition_by("test_year", as_dict=True)
    yearly = {str(year): shares.of_r2(part, "characteristic") for (year,), part in windows.items()}
    note = (
        f"{evaluation.labels[key]} in the window of each test year. "
        f"{FALL.format(_ZEROED).replace(' averaged over windows,', '')} "
        + _sample(evaluation, [key], "importance_rows")
    )
    draw = partial(figures.heat_map, within="window")
    return _exhibit(_ordered(_joined(yearly, "acronym")), note, gaps, draw)


def derivatives(evaluation: Evaluation, options: Options) -> Exhibit:
    keys, gaps = _measured(evaluation, RANKED)
    note = (
        "The mean over training rows of the squared derivative of the forecast by a "
        "characteristic, through all its products; for trees, the fall in impurity at its splits. "
        "Scaled to sum to 100 in each window and then averaged; industry dummies are left out. "
        f"{ORDER} " + _sample(evaluation, [key for key in keys if key not in TREES], "product_rows")
    )
    frame = _ordered(_side_by_side(evaluation, keys, shares.of_sensitivity))
    return _exhibit(frame, note, gaps, figures.heat_map)


def with_placebos(evaluation: Evaluation, options: Options) -> Exhibit:
    ranked = characteristics(evaluation, options)
    names = placebo.names(evaluation.study.panel.description["placebos"])
    places = ranked.frame["acronym"].is_in(names).arg_true() + 1
    note = (
        f"The placebos are simulated as in the paper's Appendix A, and predict nothing. Of "
        f"{len(ranked.frame)}, they take the places {', '.join(map(str, places))}. {ORDER} "
        f"{ranked.note}"
    )
    return replace(ranked, note=note, draw=partial(figures.heat_map, marked=names))


def products(evaluation: Evaluation, options: Options, leading: bool) -> Exhibit:
    keys, gaps = _measured(evaluation, INTERACTED)
    frame = _side_by_side(evaluation, keys, partial(shares.of_r2, kind="product"), "product")
    note = (
        f"{FALL.format('one product of a characteristic and a macro predictor is zero')} A name "
        f"alone is the characteristic times the constant. {ORDER} "
        + _sample(evaluation, keys, "product_rows")
    )
    if len(frame) > PRINTED_PRODUCTS and not leading:
        note += f" The table has the first {PRINTED_PRODUCTS} of {len(frame)}, and its CSV all."
    return _exhibit(
        _ordered(frame),
        note,
        gaps,
        figures.leaders if leading else figures.heat_map,
        shown=PRINTED_PRODUCTS,
    )


def focus(evaluation: Evaluation, options: Options) -> tuple[str, list[str]]:
    """The model for the exhibits of a single one: report.model, or else the best on validation."""
    wanted = options.settings.model
    if wanted in evaluation.windows and wanted in evaluation.study.fitted:
        return wanted, []
    # Opening the fit of a user's model runs its code, so that happens only on request.
    if not (ours := [key for key in _among(evaluation, RANKED) if key in MODELS]):
        raise Unsupported(f"It needs report.model={evaluation.own[0]}.")
    key = max(ours, key=lambda k: evaluation.windows[k]["validation_r2"].sum())
    return key, [
        f"{evaluation.labels[key]} stands in for {name_of(wanted)}: add {wanted} to models."
    ]


def _among(evaluation: Evaluation, keys: tuple[str, ...]) -> list[str]:
    if not (found := [key for key in (*keys, *evaluation.own) if key in evaluation.windows]):
        named = ", ".join(key for key in keys if key not in FURTHER)
        raise Unsupported(f"It needs one of {named} in models.")
    return found


def _measured(evaluation: Evaluation, keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The models whose fitting measured derivatives and products, and the gap that others leave."""
    fitted = _among(evaluation, keys)
    lacking = [key for key in fitted if "product_rows" not in evaluation.windows[key].columns]
    gap = f"It was not measured when {', '.join(lacking)} were fitted: `gkx run` measures it."
    if lacking == fitted:
        raise Unsupported(gap)
    return [key for key in fitted if key not in lacking], [gap] * bool(lacking)


def _side_by_side(
    evaluation: Evaluation,
    keys: list[str],
    measure: Callable[[pl.DataFrame], pl.DataFrame],
    index: str = "acronym",
) -> pl.DataFrame:
    return _joined({evaluation.labels[k]: measure(evaluation.importance(k)) for k in keys}, index)


def _joined(columns: dict[str, pl.DataFrame], index: str) -> pl.DataFrame:
    names = next(iter(columns.values()))["variable"]
    return pl.DataFrame({index: names} | {label: part["share"] for label, part in columns.items()})


def _ordered(frame: pl.DataFrame) -> pl.DataFrame:
    total = pl.sum_horizontal(pl.exclude(frame.columns[0]).rank())
    return frame.sort(total, descending=True, maintain_order=True)


def _sample(evaluation: Evaluation, keys: list[str], column: str) -> str:
    sampled = defaultdict(list)
    for key in keys:
        fewer = evaluation.windows[key].filter(
            pl.col(column) < pl.coalesce("^refit_rows$", "training_rows")
        )
        if len(fewer):
            sampled[fewer[column][0]].append(evaluation.labels[key])
    sentences = [
        f"{', '.join(labels)}: on a seeded sample of at most {rows:,} training rows."
        for rows, labels in sampled.items()
    ]
    return " ".join(sentences) or "All training rows are used."
