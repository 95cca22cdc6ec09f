"""`gkx predict`: forecasts for rows without a return, from a study's saved fits."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from gkx import input_files, marks, storage
from gkx.compose import compose, flatten
from gkx.config import Config, Simulated
from gkx.errors import GkxError
from gkx.input_files import Frames
from gkx.inputs.settings import Files
from gkx.months import month_end, month_number, month_text, runs
from gkx.panel.store import Panel
from gkx.panel.unlabelled import Unlabelled
from gkx.report.formats import text
from gkx.study import Study
from gkx.validation import plain, validated

log = logging.getLogger("gkx")


def run(study: Study, config: Config, keys: Sequence[str] | None, frames: Frames) -> pl.DataFrame:
    """`id`, `month`, the `test_year` of the fit, and a column of forecasts for each model. A month
    gets the latest fit that had not seen it."""
    if not (keys := keys or study.fitted):
        raise GkxError(f"{study.out} has no fit to predict with. Run `gkx fit`.")
    path = Path(config.predict.to or study.out / "predictions.csv").expanduser()
    sources = input_files.named(config.data, frames)
    if any(isinstance(s, Path) and path.exists() and s.samefile(path) for s in sources.values()):
        raise GkxError(f"predict.to is {path}, which is one of the inputs. Name another file.")
    years, parts = study.test_years(keys[0]), []
    starts = [month_number(year, 1) for year in years]
    with _rows(study, config, sources, max(starts[0], config.predict.first_month)) as (
        found,
        first,
    ):
        for year, start, stop in zip(years, starts, [*starts[1:], 10**6], strict=True):
            months = range(max(start, first), stop)
            if months and len(rows := found.rows_between(months)):
                design = found.design(months)
                forecasts = {key: study.fit(key, year).predict(design) for key in keys}
                rows = rows.select("id", "month", test_year=year)
                parts.append(rows.hstack(pl.DataFrame(forecasts)))
        stamps = [*dict.fromkeys(["simulated"] * found.simulated + list(study.marks))]
    frame = pl.concat(parts).sort("month", "id")
    _describe(frame, study, stamps)
    frame = frame.with_columns(month=month_end(pl.col("month")))
    if path.suffix.lower() == ".csv":
        storage.write_text(path, text.csv(frame, marks=stamps))
    else:
        storage.write_frame(path, frame, marks=stamps)
    log.info("They are in %s.", path)
    return frame


@contextmanager
def _rows(
    study: Study, config: Config, sources: dict, start: int
) -> Iterator[tuple[Panel | Unlabelled, int]]:
    """The rows to score, and their first month: those of the files, or else of the panel."""
    panel = study.panel
    if "characteristics" in sources:
        if panel.description["placebos"]:
            raise GkxError("New rows have no placebos. Predict with the study that has none.")
        settings = _settings(panel, config)
        # Without data.macro, the panel's own predictors serve.
        sources = input_files.complete(replace(settings, macro_predictors=()), sources)
        with TemporaryDirectory(".partial", ".predict", study.out) as folder:
            yield Unlabelled.read(panel, settings, sources, start, Path(folder)), start
        return
    if sources:
        raise GkxError("data.characteristics is not set. It names the rows to forecast.")
    start = start if config.predict.start else max(start, panel.last_labelled + 1)
    if start > panel.months["month"][-1]:
        raise GkxError(
            f"The panel in {study.out} has no rows from {month_text(start)} on. Name a file of "
            "newer ones as data.characteristics, with data.macro."
        )
    yield panel, start


def _settings(panel: Panel, config: Config) -> Files:
    """Those that the study's files were read with, and any that were set for the new ones."""
    if isinstance(given := config.data, Simulated):
        raise GkxError("The simulated market reads no files; add data=gkx to use yours.")
    held = panel.description.get("settings", {})
    chosen = "data" in config.given or given.source != "gkx"
    source = given.source if chosen else held.get("source", "gkx")
    usual = dict(flatten(plain(compose([f"data={given.source}"]).data)))
    content = plain(compose([f"data={source}"]).data)
    if source == held.get("source"):
        content |= held
    else:  # which stocks are ranked together is part of the fits
        content |= {
            name: held[name] for name in ("universe", "add_size", "dummies") if name in held
        }
    for name, value in flatten(plain(given)):
        if value != usual[name] or f"data.{name}" in config.given:
            group, _, last = name.rpartition(".")
            (content[group] if group else content)[last] = value
    if content["macro_lag"] not in (0, lag := panel.description["macro_lag"]):
        raise GkxError(f"The study was fitted with data.macro_lag={lag}, and predicts with that.")
    content["macro_predictors"] = [name.removeprefix("macro_") for name in panel.macro]
    return validated(Files, content, "data.")


def _describe(frame: pl.DataFrame, study: Study, stamps: Sequence[str]) -> None:
    counts = frame["month"].value_counts().sort("month")
    log.info(
        "Forecasts%s%s of %s for %s rows, %s.",
        f" over {study.panel.horizon} months" * (study.panel.horizon > 1),
        *(marks.suffix(stamps), ", ".join(frame.columns[3:])),
        *(f"{len(frame):,}", runs(counts["month"])),
    )
    panel = study.panel.months
    usual = panel["rows"].gather(
        panel["month"].search_sorted(counts["month"]).clip(0, len(panel) - 1)
    )
    if len(thin := counts["month"].filter(counts["count"] < usual / 2)):
        log.warning(
            "%s: under half of the study's number of stocks. Characteristics are ranked within a "
            "month, so give every stock of its universe.",
            runs(thin),
        )
