"""A saved study."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from gkx import storage
from gkx.errors import GkxError, suggestion
from gkx.models import MODELS
from gkx.models.contract import Fit, restore
from gkx.panel.store import DESCRIPTION, Panel
from gkx.training import results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Study:
    """The results in one output folder. Reading what a later run has replaced raises an error.

    A study has one panel and one split: those of the latest fit. Models that were fitted on other
    data or another split keep their files but are left out, and listed in `outdated`.

    Attributes
    ----------
    panel : Panel
    manifests : the settings and provenance of each finished model, by key
    failures : the same, with the error, of each model whose latest fit failed
    outdated : list of keys
    """

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.out = Path(out).expanduser()
        if not (self.out / "panel" / DESCRIPTION).is_file():
            raise GkxError(
                f"There is no study in {self.out}. Give its folder as out=, or make one with "
                "`gkx run`."
            )
        self.panel = Panel(self.out / "panel")
        saved = self._records(results.manifest_path)
        current = self._on_this_panel(saved)
        latest = max(current.values(), key=lambda record: record["time"], default=None)
        self.manifests = {
            k: m for k, m in current.items() if latest and m["split"] == latest["split"]
        }
        self.failures = self._on_this_panel(self._records(results.failure_path))
        self.outdated = [key for key in saved if key not in self.manifests]

    def __repr__(self) -> str:
        data = "simulated data" if self.simulated else "real data"
        return f"<Study {str(self.out)!r}: {data}, models {', '.join(self.models) or 'none'}>"

    @property
    def models(self) -> list[str]:
        return list(self.manifests)

    @property
    def simulated(self) -> bool:
        return self.panel.simulated

    def forecasts(self, key: str) -> pl.DataFrame:
        """`id`, `month`, `forecast`, `realized` and `market_cap`; a network also has `seed_<n>`."""
        return self._frame("forecasts", key)

    def windows(self, key: str) -> pl.DataFrame:
        """A row per test year: the chosen settings, validation R², complexity and timings."""
        return self._frame("windows", key)

    def importance(self, key: str) -> pl.DataFrame:
        """The fall in training R², in percentage points, by `test_year`, `kind` and `variable`."""
        return self._frame("importance", key)

    def fit(self, key: str, test_year: int) -> Fit:
        """The model that forecast `test_year`. It predicts from a `panel.design(months)`."""
        years = self.windows(key)["test_year"].to_list()
        if test_year not in years:
            raise GkxError(f"{test_year} is not among the test years, {years[0]} to {years[-1]}.")
        description, arrays = storage.read_arrays(results.fit_path(self.out, key, test_year))
        return restore(description["kind"], arrays)

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Each table by the name of its files, with the columns of its CSV."""
        from gkx.report.tables import all_tables

        return {table.name: table.frame for table in all_tables(self, self.models)}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Each Matplotlib figure by the name of its files."""
        from gkx.report.figures import all_figures
        from gkx.report.tables import all_tables

        return all_figures(self, self.models, all_tables(self, self.models))

    def _records(self, path_of: Any) -> dict[str, dict[str, Any]]:
        paths = {key: path_of(self.out, key) for key in MODELS}
        return {key: storage.read_json(path) for key, path in paths.items() if path.is_file()}

    def _on_this_panel(self, records: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        return {k: r for k, r in records.items() if r["data_fingerprint"] == self.panel.fingerprint}

    def _frame(self, name: str, key: str) -> pl.DataFrame:
        if key not in self.manifests:
            raise GkxError(
                f"{self.out} has no current results for {key}.{suggestion(key, self.models)} "
                f"It has {', '.join(self.models) or 'none'}."
            )
        path = results.manifest_path(self.out, key)
        if not path.is_file() or storage.read_json(path)["result"] != self.manifests[key]["result"]:
            raise GkxError(
                f"{key} in {self.out} has been refitted since this Study was opened. Open it "
                "again; to keep two variants, give each its own out."
            )
        return storage.read_frame(results.frame_path(self.out, name, key))
