"""The study from Python."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from gkx import messages, stages
from gkx.compose import compose, flatten
from gkx.config import INPUTS
from gkx.errors import GkxError
from gkx.panel import simulated
from gkx.study import Study


def run(*overrides: str, **settings: Any) -> Study:
    """Build the panel, fit, report and track, as `gkx run` does, skipping finished work.

    Parameters
    ----------
    *overrides
        As on the command line: ``"model.rf.trees=50"``.
    **settings
        The same settings as values, nested in dictionaries: ``model={"rf": {"trees": 50}}``.
        `data` is a source's name, or a dictionary whose optional ``"source"`` is. Its
        characteristics, returns, macro and factors may be Polars or pandas frames in the files'
        layouts.

    Raises
    ------
    GkxError
        For bad settings or input, or after the other models have finished if one failed.
    """
    values, frames = dict(flatten(settings)), {}
    if "data.source" in values:
        values["data"] = values.pop("data.source")
    for name in INPUTS:
        setting = f"data.{name}"
        if _is_frame(values.get(setting)):
            frames[name], values[setting] = _polars(values[setting], setting), None
    factors = values.pop("data.factors", None)
    if factors is not None:
        listed = factors if isinstance(factors, list | tuple) else [factors]
        factors = [_polars(f, "data.factors") if _is_frame(f) else Path(f) for f in listed]
    with messages.shown():
        return stages.run(compose(overrides, values), frames, factors)


def simulate(folder: str | os.PathLike[str], **settings: Any) -> dict[str, Path]:
    """Write a simulated market as three CSV files in the real files' layouts.

    `settings` are those of ``data=simulated``, such as ``stocks=500``. The result can be passed to
    `run` as `data`. Each file has a column `simulated`, which stamps all results made from it.
    """
    config = compose(["data=simulated"], dict(flatten(settings, "data.")))
    return simulated.write(config.data, Path(folder).expanduser(), "csv")


def _is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def _polars(frame: Any, setting: str) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise GkxError(f"The frame given as {setting} has two columns named {repeated}. Keep one.")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    # Arrow takes neither pandas periods nor columns that mix numbers with codes such as "C".
    loose = [name for name, kind in frame.dtypes.items() if kind.kind == "O"]
    return pl.from_pandas(frame.astype(dict.fromkeys(loose, "string")))
