"""What a report reads beside the study's own results. It is kept in the study's folder, so that
`Study.tables` equals the files, and factors and second studies need to be named only once."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from gkx import storage
from gkx.compose import compose
from gkx.config import Config, Report
from gkx.errors import GkxError
from gkx.inputs import french
from gkx.inputs.table import Source
from gkx.study import Study
from gkx.validation import plain

FILE = "report.json"
SECOND = ("annual", "placebo")


@dataclass(frozen=True, eq=False)
class Options:
    """`settings` name the second studies relative to `out`. `factors` may have no columns."""

    out: Path
    settings: Report
    factors: pl.DataFrame

    @classmethod
    def saved(cls, out: Path) -> "Options":
        """Those of the last report, or the defaults."""
        if not (out / FILE).is_file():
            return cls(out, compose().report, pl.DataFrame())
        content = storage.read_json(out / FILE)
        return cls(out, Report(**content["settings"]), pl.DataFrame(content["factors"]))

    @classmethod
    def of(cls, config: Config, factors: Sequence[Source] | None = None) -> "Options":
        """Read the factors and check the second studies. `factors` stands in for data.factors."""
        out, last = config.folder, cls.saved(config.folder)
        folders: dict[str, Any] = {}
        for role in SECOND:
            given = getattr(config.report, role)
            folders[role] = getattr(last.settings, role) if given is None else None
            if given:
                folder = second_study(role, Path(given).expanduser()).out
                folders[role] = os.path.relpath(folder.resolve(), out.resolve())
        if factors is None and config.data.factors is not None:
            factors = [Path(path) for path in config.data.factors]
        frame = last.factors if factors is None else french.read(factors)
        return cls(out, replace(config.report, **folders), frame)

    def content(self) -> dict[str, Any]:
        return {"settings": plain(self.settings), "factors": self.factors.to_dict(as_series=False)}

    def save(self) -> None:
        storage.write_json(self.out / FILE, self.content())

    def second(self, role: str) -> Study | None:
        """The study named as report.annual or report.placebo."""
        folder = getattr(self.settings, role)
        if not folder:
            return None
        return second_study(role, Path(os.path.relpath(self.out.resolve() / folder)))


def second_study(role: str, folder: Path) -> Study:
    try:
        study = Study(folder)
    except GkxError as error:
        raise GkxError(f"report.{role} names {folder}, which holds no study.") from error
    facts = study.panel.description
    if role == "annual" and facts["horizon"] != 12:
        raise GkxError(
            f"report.annual needs a study with horizon=12; {folder} has {facts['horizon']}."
        )
    if role == "placebo" and not facts["placebos"]:
        raise GkxError(f"report.placebo needs a study with data.placebos=5; {folder} has none.")
    if not study.models:
        raise GkxError(f"report.{role} names {folder}, where no model has finished.")
    return study
