"""The study from Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from gkx import messages, stages
from gkx.compose import compose, flatten
from gkx.config import Config
from gkx.errors import GkxError
from gkx.input_files import Frames
from gkx.inputs.formats import from_pandas
from gkx.inputs.settings import INPUTS
from gkx.inputs.table import Source
from gkx.panel import simulated
from gkx.study import Study

if TYPE_CHECKING:
    from gkx.auditing.findings import Audit


def run(*overrides: str, **settings: Any) -> Study:
    """Build the panel, fit, report and track, as `gkx run` does, skipping finished work.

    Parameters
    ----------
    *overrides
        As on the command line: ``"model.rf.trees=50"``.
    **settings
        The same settings as values, nested in dictionaries: ``model={"rf": {"trees": 50}}``.
        `data` is a source's name, or a dictionary whose optional ``"source"`` is. Its
        characteristics, returns, macro, signals and factors may be Polars or pandas frames in the
        files' layouts.

    Raises
    ------
    GkxError
        For bad settings or input, or after the other models have finished if one failed.
    """
    config, frames, factors = _composed(overrides, settings)
    with messages.shown():
        return stages.run(config, frames, factors)


def audit(*overrides: str, **settings: Any) -> "Audit":
    """Examine the data and the plan, as `gkx audit` does. The arguments are those of `run`.

    A failed check raises no error here: it is among the result's `failures`.
    """
    config, frames, factors = _composed(overrides, settings)
    with messages.shown():
        return stages.audited(config, frames, factors)


def predict(*overrides: str, **settings: Any) -> pl.DataFrame:
    """Forecast rows without a return from the fits in `out`, as `gkx predict` does.

    The arguments are those of `run`. `data` holds the new rows, in the layout of the study's own.
    The result has `id`, `month`, the `test_year` of the fit, and a column for each model.
    """
    config, frames, _ = _composed(overrides, settings)
    with messages.shown():
        return stages.predict(config, frames)


def compare(*studies: str | os.PathLike[str] | Study, **settings: Any) -> dict[str, pl.DataFrame]:
    """Put studies side by side on their common rows, as `gkx compare` does.

    The settings are `models` and `out`. The result holds each table by the name of its files.
    """
    from gkx import comparison

    folders = [study.out if isinstance(study, Study) else study for study in studies]
    with messages.shown():
        return comparison.run(comparison.compose((), {"studies": folders} | settings))


def montecarlo(*overrides: str, **settings: Any) -> dict[str, pl.DataFrame]:
    """Run the paper's simulation study, as `gkx montecarlo` does, skipping finished fits.

    Settings are given as to `run`. The result holds each table by the name of its files.
    """
    from gkx.monte_carlo import settings as simulation
    from gkx.monte_carlo import stage

    with messages.shown():
        return stage.run(simulation.compose(overrides, dict(flatten(settings))))


def simulate(folder: str | os.PathLike[str], **settings: Any) -> dict[str, Path]:
    """Write a simulated market as three CSV files in the real files' layouts.

    `settings` are those of ``data=simulated``, such as ``stocks=500``. The result can be passed to
    `run` as `data`. Each file has a column `simulated`, which stamps all results made from it.
    """
    config = compose(["data=simulated"], dict(flatten(settings, "data.")))
    return simulated.write(config.data, Path(folder).expanduser(), "csv")


def _composed(
    overrides: Sequence[str], settings: dict[str, Any]
) -> tuple[Config, Frames, list[Source] | None]:
    """The configuration, and apart from it the frames and the factors."""
    values, frames = dict(flatten(settings)), {}
    if "data.source" in values:
        values["data"] = values.pop("data.source")
    converted: dict[int, pl.DataFrame] = {}  # one frame may be given twice
    for name in INPUTS:
        setting = f"data.{name}"
        if _is_frame(frame := values.get(setting)):
            if id(frame) not in converted:
                converted[id(frame)] = _polars(frame, setting)
            frames[name] = converted[id(frame)]
    values |= {f"data.{name}": None for name in frames}
    factors = values.pop("data.factors", None)
    if factors is not None:
        listed = factors if isinstance(factors, list | tuple) else [factors]
        factors = [_polars(f, "data.factors") if _is_frame(f) else Path(f) for f in listed]
    return compose(overrides, values), frames, factors


def _is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def _polars(frame: Any, setting: str) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise GkxError(f"The frame given as {setting} has two columns named {repeated}. Keep one.")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    return from_pandas(frame)
