"""`gkx compare`: several studies side by side, on the rows that they have in common."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gkx import choices, marks, storage
from gkx.analysis import deciles, inference, performance
from gkx.analysis.forecasts import Forecasts
from gkx.analysis.scores import Scores, mean
from gkx.compose import content_of
from gkx.errors import GkxError, suggestion
from gkx.models.settings import Checked
from gkx.months import month_of, month_text
from gkx.panel.store import DESCRIPTION
from gkx.report.exhibit import Exhibit, frame_of
from gkx.report.formats import latex, text
from gkx.study import Study
from gkx.sweep import ORDER
from gkx.validation import validated

KEYS = ["id", "month"]
# Two studies have the same return if these differ by less: files round differently.
TOLERANCE = 1e-6
TESTS = ("dm", "dm_within", "dm_rank")
MEASURES = ("r2", "r2_within", "rank_ic", "sharpe_vw", "sharpe_ew")
HEADINGS = {"model": "Model", "study": "Study", "against": "Against"} | dict(
    zip(
        (*MEASURES, *TESTS),
        ("R²", "R² within", "Rank IC", "SR VW", "SR EW", "DM", "DM within", "DM rank"),
        strict=True,
    )
)

log = logging.getLogger("gkx")


@dataclass(frozen=True)
class Comparison(Checked):
    studies: tuple[str, ...] | None
    models: tuple[str, ...] | None
    out: str


def compose(overrides: Sequence[str] = (), values: Mapping[str, Any] | None = None) -> Comparison:
    return validated(Comparison, content_of("compare", overrides, values), "")


def run(config: Comparison) -> dict[str, pl.DataFrame]:
    """The two tables by name."""
    studies = _opened(config.studies or ())
    known = list(dict.fromkeys(key for study in studies.values() for key in study.models))
    for key in config.models or ():
        if key not in known:
            raise GkxError(f"None of the studies has {key}.{suggestion(key, known)}")
    rows, disagreeing = _common_rows(studies)
    horizon = next(iter(studies.values())).panel.horizon
    parts = [
        _of_model(key, studies, rows, horizon) for key in dict.fromkeys(config.models or known)
    ]
    summary, tests = (pl.concat(frames) for frames in zip(*parts, strict=True))
    note = _note(studies, rows, disagreeing, horizon)
    stamps = [*dict.fromkeys(mark for study in studies.values() for mark in study.panel.marks)]
    first = Exhibit(
        summary,
        "In percent, except Sharpe ratios (of H-L, annualised) and tests. Each test is against the "
        f"first study that has the model. {note}",
        keys=2,
        headings=HEADINGS,
        name="comparison",
        title="Studies side by side",
        marks=stamps,
    )
    second = replace(
        first,
        frame=tests,
        note=note,
        keys=3,
        name="comparison_tests",
        title="Tests between studies",
    )
    out = Path(config.out).expanduser()
    files = {}
    for exhibit in (first, second) if len(tests) else (first,):
        files[f"{exhibit.name}.csv"] = text.csv(exhibit.frame, marks=stamps)
        files |= {
            f"{exhibit.name}.md": text.markdown(exhibit),
            f"{exhibit.name}.tex": latex.table(exhibit),
        }
    for kind in ("csv", "md", "tex"):
        (out / f"{second.name}.{kind}").unlink(missing_ok=True)
    for name, content in files.items():
        storage.write_text(out / name, content)
    shown = text.upright(replace(first, section=True), columns=len(first.columns))
    tested = "with a test for every pair" if len(tests) else "where no model is in two studies"
    log.info("%s\n\nThe tables, %s, are in %s.", shown, tested, out)
    return {exhibit.name: exhibit.frame for exhibit in (first, second)}


def _opened(named: Sequence[str]) -> dict[str, Study]:
    """By name. A folder of studies stands for them all."""
    folders: dict[Path, Path] = {}
    for folder in (Path(name).expanduser() for name in named):
        itself = [folder] * (folder / "panel").is_dir()
        inside = [] if itself and len(named) > 1 else _inside(folder)
        for path in itself + inside or [folder]:
            folders.setdefault(path.resolve(), path)
    studies = list(map(Study, folders.values()))
    if len(studies) < 2:
        raise GkxError("Name two studies or more, or a sweep's folder: gkx compare FOLDER FOLDER.")
    names = [path.name for path in folders]
    if len(set(names)) < len(names):
        names = [str(study.out) for study in studies]
    for study in studies:
        if not study.models:
            raise GkxError(f"No model has finished in {study.out}.")
        if study.panel.horizon != studies[0].panel.horizon:
            raise GkxError(f"{studies[0].out} and {study.out} have different horizons.")
    return dict(zip(names, studies, strict=True))


def _inside(folder: Path) -> list[Path]:
    """The finished studies in a folder, or those of the last sweep into it, in their order."""
    paths = sorted(path.parents[1] for path in folder.glob(f"*/panel/{DESCRIPTION}"))
    if (folder / ORDER).is_file():
        paths = [folder / name for name in storage.read_json(folder / ORDER)["studies"]]
    finished = [p for p in paths if (p / "panel" / DESCRIPTION).is_file() and Study(p).models]
    for path in (path for path in paths if path not in finished):
        log.warning("%s is left out, since no model has finished there.", path)
    return finished


def _common_rows(studies: Mapping[str, Study]) -> tuple[pl.DataFrame, int]:
    """The rows in every study, and how many lost their return because the studies disagree."""
    each = [_forecasts(study, study.models[0], studies) for study in studies.values()]
    rows = each[0].select(*KEYS, "realized", "market_cap", differs=False)
    for frame in each[1:]:
        rows = rows.join(frame.select(*KEYS, other="realized"), KEYS)
        gap = (pl.col("realized") - pl.col("other")).abs()
        rows = rows.with_columns(
            differs=pl.col("differs") | (gap > TOLERANCE).fill_null(False),
            realized=pl.when(gap <= TOLERANCE).then("realized"),
        ).drop("other")
    disagreeing, agreeing = int(rows["differs"].sum()), rows["realized"].count()
    if disagreeing > agreeing:
        raise GkxError(
            f"The studies have different returns in {disagreeing:,} of their "
            f"{disagreeing + agreeing:,} common rows, so they do not forecast the same thing."
        )
    if not agreeing:
        raise GkxError("The studies have no stock and test month with a return in common.")
    return rows.drop("differs").sort("month", "id"), disagreeing


def _forecasts(study: Study, key: str, studies: Mapping[str, Study]) -> pl.DataFrame:
    frame = study.forecasts(key).with_columns(month=month_of(pl.col("month")))
    numbers = all(other.panel.rows["id"].dtype.is_integer() for other in studies.values())
    return frame if numbers else frame.cast({"id": pl.String})


def _of_model(
    key: str, studies: Mapping[str, Study], rows: pl.DataFrame, horizon: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    having = {name: study for name, study in studies.items() if key in study.models}
    joined = (
        rows.select(KEYS).join(_forecasts(study, key, studies), KEYS, "left", maintain_order="left")
        for study in having.values()
    )
    values = np.array([frame["forecast"].to_numpy() for frame in joined])
    forecasts = Forecasts(rows.with_columns(pl.col("id").rank("dense").cast(pl.Int64)), values)
    scores = Scores.of(forecasts.months(), len(values))
    # A demeaned forecast can be set against demeaned returns, and a ranked one against their order.
    targets = np.array([study.target for study in having.values()])
    level, within = (
        np.where(kept, 1, np.nan) for kept in (targets == "excess", targets != "ranked")
    )
    measures = [scores.r2() * level, scores.r2_within() * within, 100 * mean(scores.rank_ic)]
    sorts = deciles.sort(forecasts.months(), len(values)) if horizon == 1 else {}
    for weighting in ("vw", "ew"):
        measures.append(
            performance.sharpe(sorts[weighting].long_short) if sorts else level * np.nan
        )
    losses = scores.losses(), scores.errors_within / scores.count[:, None], 1 - scores.rank_ic
    statistics = np.array(
        [
            inference.diebold_mariano(loss, horizon) * np.outer(valid, valid)
            for loss, valid in zip(losses, (level, within, np.ones(len(values))), strict=True)
        ]
    )
    names, pairs = list(having), list(combinations(range(len(having)), 2))
    labels = {"model": [key] * len(names), "study": names}
    summary = frame_of(labels, (*MEASURES, *TESTS), np.vstack([*measures, statistics[:, 0]]).T)
    labels = {
        "model": [key] * len(pairs),
        "study": [names[j] for _, j in pairs],
        "against": [names[i] for i, _ in pairs],
    }
    tests = frame_of(labels, TESTS, [statistics[:, i, j] for i, j in pairs])
    return summary, tests.cast(dict.fromkeys(labels, pl.String))


def _note(studies: Mapping[str, Study], rows: pl.DataFrame, disagreeing: int, horizon: int) -> str:
    months = rows.drop_nulls("realized")["month"]
    sentences = [
        *marks.sentences([*dict.fromkeys(m for s in studies.values() for m in s.panel.marks)]),
        f"On the {len(months):,} stock-months from {month_text(months[0])} to "
        f"{month_text(months[-1])} that all studies have.",
        f"{disagreeing:,} more are left out, whose returns differ." * bool(disagreeing),
        "A positive Diebold-Mariano statistic favours the row's study: DM is on squared errors, "
        "DM within on those left after each month's mean is taken out, and DM rank on monthly rank "
        f"correlations. Standard errors are Newey-West, with "
        f"{inference.lags(months.n_unique(), horizon)} lags, and nothing is adjusted for multiple "
        "comparisons. Blank: the forecasts are the same, or are of a target that the measure does "
        "not suit.",
    ]
    for name, study in studies.items():
        grids = ", ".join(sorted({saved["experiment"] for saved in study.manifests.values()}))
        sentences += [f"{name}: experiment={grids}.", choices.sentence(study.design)]
    return " ".join(filter(None, sentences))
