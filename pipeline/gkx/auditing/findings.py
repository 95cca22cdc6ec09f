"""What an audit finds, as frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gkx import storage
from gkx.config import Config
from gkx.errors import GkxError
from gkx.inputs.table import Source
from gkx.months import month_end, month_text
from gkx.panel.store import TIMING, Panel
from gkx.panel_stage import require_same_kind
from gkx.report.options import Options
from gkx.training import costs, plan
from gkx.training.windows import Window

COUNTS = ("month", "stocks", "with a return")


@dataclass(frozen=True, eq=False)
class Audit:
    """Attributes
    ----------
    facts : the panel's description
    coverage : for every calendar month, its `stocks`, the percent of them `with a return`, and the
        percent that has each characteristic
    rows : each file's rows, and those lost at each `step` (negative)
    checks : the `result` of each `check`, with its `evidence`
    timing : the rank correlation of each characteristic's level and change with the returns of
        the months around t, the month that it forecasts
    windows : each test year's dates and rows
    costs : the projected `seconds`, `memory_gb` and `disk_gb` of each model and the report
    """

    facts: dict
    coverage: pl.DataFrame
    rows: pl.DataFrame
    checks: pl.DataFrame
    timing: pl.DataFrame
    windows: pl.DataFrame
    costs: pl.DataFrame
    panel_gb: float

    @classmethod
    def of(cls, config: Config, panel: Panel, factors: Sequence[Source] | None) -> "Audit":
        facts = panel.description
        if "checks" not in facts:
            raise GkxError(
                f"The panel in {config.folder} was built without checks. Name its input files."
            )
        checks, planned = list(facts["checks"]), []
        try:
            plan.check_settings(config)
            planned = plan.windows(config, panel)
            plan.check_characteristics(config, panel.observed)
            plan.check_study(config, panel, planned)
            require_same_kind(config)
            Options.of(config, factors)
        except GkxError as error:
            checks.append({"check": "plan", "result": "failed", "evidence": str(error)})
        return cls(
            facts,
            _coverage(panel),
            pl.DataFrame(facts["steps"]),
            pl.DataFrame(checks),
            storage.read_frame(panel.folder / TIMING),
            pl.DataFrame([_window(window, panel) for window in planned]),
            costs.projected(config, panel, planned),
            sum(path.stat().st_size for path in panel.folder.iterdir()) / 1e9,
        )

    def __repr__(self) -> str:
        return f"<Audit of {', '.join(self.facts['sources'])}: {len(self.failures)} failed checks>"

    @property
    def failures(self) -> list[str]:
        """What would stop `gkx run`, each with its fix."""
        return self.checks.filter(result="failed")["evidence"].to_list()


def _coverage(panel: Panel) -> pl.DataFrame:
    months = panel.months
    shares = [100 - 100 * panel.missing(range(m, m + 1)).mean(axis=0) for m in months["month"]]
    counts = months.select("month", "rows", 100 * pl.col("labelled") / pl.col("rows"))
    counts.columns = list(COUNTS)
    names = [
        f"{name} (characteristic)" if name in COUNTS else name for name in panel.characteristics
    ]
    known = counts.hstack(pl.DataFrame(np.array(shares), names, orient="row"))
    every = pl.int_range(months["month"][0], months["month"][-1] + 1, dtype=pl.Int32, eager=True)
    whole = every.to_frame("month").join(known, "month", "left", maintain_order="left")
    return whole.fill_null(0).with_columns(month=month_end(pl.col("month")))


def _window(window: Window, panel: Panel) -> dict[str, int | str]:
    return {
        "test_year": window.test_year,
        **window.dates(),
        "test_start": month_text(panel.between(window.test)["month"][0]),
        "test_end": month_text(panel.between(window.test)["month"][-1]),
        "training_rows": int(panel.between(window.training)["labelled"].sum()),
        "validation_rows": int(panel.between(window.validation)["labelled"].sum()),
        "test_rows": int(panel.between(window.test)["rows"].sum()),
    }
