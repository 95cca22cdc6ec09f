"""A saved study."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from gkx import storage
from gkx.errors import GkxError, suggestion
from gkx.marks import of_target
from gkx.models.contract import Fit
from gkx.panel.store import DESCRIPTION, Panel
from gkx.training import fits, results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gkx.report.contents import Contents
    from gkx.report.evaluation import Evaluation


class Study:
    """The results in one output folder. Reading what a later run has replaced raises an error.

    A study has one panel, one split and one design: those of the latest fit. Models that were
    fitted on others keep their files but are left out, and listed in `outdated`.

    Attributes
    ----------
    panel : Panel
    manifests : the settings and provenance of each finished model, by key
    failures : the same, with the error, of each model whose latest fit failed
    outdated : list of keys
    design : the settings under `design` that are not the paper's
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
        self.design: dict[str, Any] = (latest or {}).get("design", {})
        self.manifests = {
            k: m
            for k, m in current.items()
            if latest and (m["split"], m.get("design", {})) == (latest["split"], self.design)
        }
        self.failures = self._on_this_panel(self._records(results.failure_path))
        self.outdated = [key for key in saved if key not in self.manifests]
        self._evaluations: dict[frozenset[str], Evaluation] = {}

    def __repr__(self) -> str:
        data = "simulated data" if self.simulated else "real data"
        return f"<Study {str(self.out)!r}: {data}, models {', '.join(self.models) or 'none'}>"

    def __getstate__(self) -> dict[str, Any]:
        """Without what has been computed, which another process can compute again."""
        computed = ("tables", "figures", "_contents")
        return {k: v for k, v in vars(self).items() if k not in computed} | {"_evaluations": {}}

    @property
    def models(self) -> list[str]:
        return list(self.manifests)

    @property
    def fitted(self) -> list[str]:
        """The `models` that have fits: all but imported forecasts."""
        return [
            key for key, saved in self.manifests.items() if "forecasts" not in saved["settings"]
        ]

    @property
    def target(self) -> str:
        return self.design.get("target", "excess")

    @property
    def marks(self) -> tuple[str, ...]:
        """What stands on every output; see `gkx.marks`."""
        return (*self.panel.marks, *of_target(self.target))

    def metric_name(self, name: str) -> str:
        """In MLflow and DVC, where R² of another target must not stand beside that of returns."""
        return name if self.target == "excess" else name.replace("r2", f"{self.target}_r2")

    @property
    def simulated(self) -> bool:
        return self.panel.simulated

    def forecasts(self, key: str) -> pl.DataFrame:
        """`id`, `month`, `forecast`, `realized` and `market_cap`; a network also has `seed_<n>`.
        With design.target, `forecast` is of the further column `target`, not of `realized`."""
        return self._frame("forecasts", key)

    def windows(self, key: str) -> pl.DataFrame:
        """A row per fit: its first `test_year`, settings, validation R², complexity and timings."""
        return self._frame("windows", key)

    def importance(self, key: str) -> pl.DataFrame:
        """The fall in training R², in percentage points, by `test_year`, `kind` and `variable`,
        and each characteristic's `sensitivity` (see `Fit.sensitivity`)."""
        return self._frame("importance", key)

    def test_years(self, key: str, only: int | None = None) -> list[int]:
        """The first test year of each fit, or `only` of the fit that forecast that year."""
        years = self.windows(key)["test_year"].to_list()
        if only is None:
            return years
        last = self.manifests[key]["split"]["last_test_year"]
        if only not in range(years[0], last + 1):
            raise GkxError(f"{only} is not among the test years, {years[0]} to {last}.")
        return [max(year for year in years if year <= only)]

    def fit(self, key: str, test_year: int) -> Fit:
        """The model that forecast `test_year`. It predicts from a `panel.design(months)`."""
        (year,) = self.test_years(key, test_year)
        if key not in self.fitted:
            raise GkxError(f"The forecasts of {key} were made elsewhere, so there is no fit.")
        if not storage.is_intact(path := results.fit_path(self.out, key, year)):
            raise GkxError(f"{path} is missing or damaged. Run the study again to restore it.")
        return fits.for_use(key, storage.read_arrays(path))

    def marginal(self, key: str, characteristic: str, by: str | None = None) -> pl.DataFrame:
        """The centred `effect` on the forecast, in percent, of each `rank` of a characteristic.

        `by` is another characteristic, or a macro predictor such as "macro_bm". There is then a
        curve for each `level` of it: five ranks, or five training quantiles.
        """
        from gkx.report import effects

        return effects.of(self, key, [(characteristic, by)])

    def partial_dependence(
        self,
        key: str,
        *names: str | Sequence[str],
        test_year: int | None = None,
        rows: int | None = None,
    ) -> pl.DataFrame:
        """The mean `forecast`, in percent, with one or two characteristics or macro predictors set
        to each point of a grid. A column per name holds its values.

        The fit is that of `test_year`, by default the last. The mean is over a seeded sample of its
        training `rows`, by default 1,000.
        """
        from gkx.report import interpretation

        listed = [
            name for given in names for name in ([given] if isinstance(given, str) else given)
        ]
        return interpretation.partial_dependence(self, key, listed, test_year, rows)

    def curves(self, key: str, test_year: int | None = None) -> pl.DataFrame:
        """What tuning saw in each `test_year`: a size, such as `trees`, and the errors at each.
        A model without a size to tune has no rows."""
        from gkx.report import interpretation

        return interpretation.curves(self, key, test_year)

    def tree(self, test_year: int | None = None) -> pl.DataFrame:
        """The nodes of the model `tree`, by default the last. A row goes to the node `left` if its
        `feature` is below `threshold`. `value` is the mean of the node's `share` of the rows."""
        from gkx.report import interpretation

        return interpretation.tree(self, test_year)

    def deciles(self, key: str) -> pl.DataFrame:
        """The monthly decimal excess returns of the portfolios sorted on a model's forecasts:
        `weighting` ("vw" or "ew"), `month`, "1" to "10" and "H-L"."""
        if self.panel.horizon != 1:
            raise GkxError(f"Portfolios need a study with horizon=1, not {self.panel.horizon}.")
        return self.evaluation([key]).decile_returns(key)

    @cached_property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """Each table by the name of its files, with the columns of its CSV."""
        return self._contents.tables if self.models else {}

    @cached_property
    def figures(self) -> Mapping[str, "Figure"]:
        """Each Matplotlib figure by the name of its files."""
        return self._contents.figures if self.models else {}

    @property
    def missing(self) -> dict[str, str]:
        """For each exhibit that is absent or incomplete, the input that it needs."""
        return self._contents.missing

    @cached_property
    def unfinished(self) -> dict[str, list[int]]:
        """The test years with a checkpoint, of each model that was begun and has no result."""
        ended = {*self.manifests, *self.failures, *self.outdated}
        years = {
            key: results.checkpointed_years(self.out, key)
            for key in results.keys_in(self.out)
            if key not in ended
        }
        return {key: found for key, found in years.items() if found}

    def evaluation(self, keys: Sequence[str]) -> "Evaluation":
        """The statistics of these models, which the report and MLflow share. For gkx's own use."""
        from gkx.report.evaluation import Evaluation

        if not keys:
            raise GkxError(f"No model has finished in {self.out}.")
        if frozenset(keys) not in self._evaluations:
            self._evaluations[frozenset(keys)] = Evaluation(self, keys)
        return self._evaluations[frozenset(keys)]

    @cached_property
    def _contents(self) -> "Contents":
        from gkx.report.contents import Contents
        from gkx.report.options import Options

        return Contents(self.evaluation(self.models), Options.saved(self.out))

    def _records(self, path_of: Any) -> dict[str, dict[str, Any]]:
        paths = {key: path_of(self.out, key) for key in results.keys_in(self.out)}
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
