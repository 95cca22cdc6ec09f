"""The paper's tables, with the names, columns and labels of the published ones."""

from collections.abc import Sequence

import polars as pl

from gkx import published
from gkx.analysis import scores
from gkx.models import MODELS
from gkx.report import notes
from gkx.report.render import Table
from gkx.study import Study

R2 = "table1_monthly_r2"
MACRO = "table4_macro_importance"
MACRO_AT_MEAN = "table4_macro_importance_at_mean"
COMPLEXITY = "figure3_complexity"
SHARES = "figure4_importance"
ORDER = "figure5_importance_order"
NAMES = (R2, COMPLEXITY, SHARES, ORDER, MACRO, MACRO_AT_MEAN)

MEAN = MODELS["mean"].name
# The paper's importance exhibits leave these out; neither does OLS-3 use a macro predictor.
_UNRANKED = ("mean", "ols")


def all_tables(study: Study, keys: Sequence[str]) -> list[Table]:
    """Table 1 first, then those of the others that these models support."""
    if not keys:
        return []
    for key in keys:
        study.windows(key)  # refuses a model that the study lacks
    labels = {key: study.manifests[key]["label"] for key in MODELS if key in keys}
    source = notes.provenance(study, list(labels))

    def table(name: str, title: str, frame: pl.DataFrame, note: str) -> Table:
        return Table(name, title, frame, f"{note} {source}", study.simulated)

    tables = [_r2(study, labels, source)]
    if tuned := {key: label for key, label in labels.items() if MODELS[key].complexity}:
        frame = study.windows(next(iter(tuned))).select("test_year")
        frame = frame.with_columns(
            study.windows(k)["complexity"].alias(n) for k, n in tuned.items()
        )
        measures = "; ".join(f"{n}: {str(MODELS[k].complexity).lower()}" for k, n in tuned.items())
        tables.append(table(COMPLEXITY, "Model complexity by test year", frame, f"{measures}."))

    ranked = {key: label for key, label in labels.items() if key not in _UNRANKED}
    method = (
        "The fall in training R² when {}, averaged over windows, floored at zero and scaled to sum "
        "to 100; blank where a model uses none. " + notes.importance_sample(study, list(ranked))
    )
    if ranked:
        shares = _shares(study, ranked, "characteristic", "acronym")
        total = pl.sum_horizontal(pl.exclude("acronym").rank())
        shares = shares.sort(total, descending=True, maintain_order=True)
        note = method.format("a characteristic is zero (sic2: all industry dummies)")
        tables.append(table(SHARES, "Importance of characteristics, percent", shares, note))
        order = shares.select("acronym").with_row_index("rank", 1)
        note = f"Ordered by the sum of each model's ranks of importance. {note}"
        tables.append(table(ORDER, "Characteristics by overall importance", order, note))
    if interacted := {key: label for key, label in ranked.items() if key != "ols3"}:
        title = "Importance of macro predictors, percent"
        note = method.format("a macro predictor is zero") + (
            " In real data zero is far outside the range of dp and ep, which inflates their shares;"
            f" {MACRO_AT_MEAN} avoids that."
        )
        tables.append(table(MACRO, title, _shares(study, interacted, "macro", "macro"), note))
        frame = _shares(study, interacted, "macro_at_mean", "macro")
        note = method.format("a macro predictor is held at its training mean")
        tables.append(table(MACRO_AT_MEAN, f"{title}, against their means", frame, note))
    return tables


def _r2(study: Study, labels: dict[str, str], source: str) -> Table:
    columns = {n: scores.r2_by_size(study.forecasts(k)) for k, n in labels.items() if k != "mean"}
    # Every model's windows hold the training mean, so it is shown even if it was not asked for.
    first = next(iter(labels))
    forecasts, windows = study.forecasts(first), study.windows(first)
    mean = pl.col("month").dt.year().replace_strict(windows["test_year"], windows["training_mean"])
    columns[MEAN] = scores.r2_by_size(forecasts.with_columns(forecast=mean))
    frame = pl.DataFrame({"sample": list(columns[MEAN])}).with_columns(
        pl.Series(label, list(values.values()), pl.Float64) for label, values in columns.items()
    )

    paper = published.table(R2)
    beside = paper.select(
        pl.col("sample") + " (published)",
        *(pl.col(n) if n in paper.columns else pl.lit(None).alias(n) for n in columns),
    )
    note = f"{notes.scored_rows(forecasts)} Published: Gu, Kelly and Xiu (2020), on their data for "
    note += "1987 to 2016. "
    title = "Monthly out-of-sample R², percent"
    return Table(R2, title, frame, note + source, study.simulated, beside)


def _shares(study: Study, labels: dict[str, str], kind: str, index: str) -> pl.DataFrame:
    shares = {n: scores.importance_shares(study.importance(k), kind) for k, n in labels.items()}
    names = next(iter(shares.values()))["variable"]
    if kind != "characteristic":
        names = names.str.strip_prefix("macro_")
    return pl.DataFrame({index: names} | {label: frame["share"] for label, frame in shares.items()})
