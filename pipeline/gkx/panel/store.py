"""The built panel on disk, and the designs and samples cut from it.

Rows are sorted by month. Within a month those with a return come first, so that a sample is a run
of rows per month in the mapped file and needs no copy.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gkx import storage
from gkx.errors import GkxError
from gkx.panel.design import NO_INDUSTRY, Design
from gkx.panel.moments import MonthlyMoments
from gkx.panel.sample import Sample

DESCRIPTION = "panel.json"
TIMING = "timing.parquet"
ARRAYS = ("ranks", "missing", "cross", "industry")


class Panel:
    """Attributes
    ----------
    months : a row per month: `month` (see `gkx.months`), `rows`, `labelled` (rows with a return),
        `fingerprint`, `risk_free` and the macro predictors known before it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.description = storage.read_json(folder / DESCRIPTION)
        self.characteristics: tuple[str, ...] = tuple(self.description["characteristics"])
        self.macro: tuple[str, ...] = tuple(self.description["macro"])
        self.simulated: bool = self.description["simulated"]
        self.fingerprint: str = self.description["fingerprint"]
        # Panels stored by earlier releases lack these.
        usual: dict[str, Any] = {"horizon": 1, "placebos": 0, "seed": 0, "remarks": []}
        self.description = usual | {"marks": ["simulated"] * self.simulated} | self.description
        self.marks: tuple[str, ...] = tuple(self.description["marks"])
        self.horizon: int = self.description["horizon"]
        self.months = storage.read_frame(folder / "months.parquet")
        self._offsets = _offsets(self.months["rows"].to_numpy())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Panel) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __getstate__(self) -> dict[str, Any]:
        """Without the rows, which another process reads from the files."""
        return {name: value for name, value in vars(self).items() if name not in ("rows", "ranks")}

    @property
    def observed(self) -> list[str]:
        """The characteristics that have at least one value."""
        return [name for name in self.characteristics if name not in self.description["empty"]]

    @cached_property
    def last_labelled(self) -> int:
        """The last month with a return."""
        return self.months.filter(pl.col("labelled") > 0)["month"][-1]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """`id`, `month`, `industry`, `market_cap` and `target` of every row, and `nyse` if the
        returns came with exchange codes."""
        return storage.read_frame(self._path("rows.parquet"))

    @cached_property
    def ranks(self) -> np.ndarray:
        return self._mapped("ranks")

    def missing(self, months: range) -> np.ndarray:
        """Which ranks of `design(months)` stand for a missing value, as (rows, P) booleans."""
        packed = self._mapped("missing")[self._row_span(months)]
        return np.unpackbits(packed, axis=1, count=len(self.characteristics)).astype(bool)

    def columns(self, names: Sequence[str], months: range) -> pl.DataFrame:
        """Some characteristics' ranks in `design(months)`, null where they were missing."""
        wanted, parts = [self.characteristics.index(name) for name in names], []
        # Mapped anew for each year, so that the whole file never counts towards memory at once.
        for first in months[::12]:
            year = range(first, min(first + 12, months.stop))
            ranks = self._mapped("ranks")[self._row_span(year), wanted]
            parts.append(np.where(self.missing(year)[:, wanted], np.nan, ranks))
        return pl.DataFrame(dict(zip(names, np.concatenate(parts).T, strict=True))).fill_nan(None)

    def between(self, months: range) -> pl.DataFrame:
        """The rows of `self.months` in a range of month numbers."""
        return self.months[self.span(months)]

    def rows_between(self, months: range) -> pl.DataFrame:
        """The rows of `self.rows` that `design(months)` holds, in its order."""
        return self.rows[self._row_span(months)]

    def macro_terms(self, months: range) -> np.ndarray:
        """The constant and the macro predictors, as (months, K)."""
        return (
            self.between(months)
            .select(pl.repeat(1.0, pl.len()), *self.macro)
            .to_numpy(order="c", writable=True)
        )

    def design(self, months: range) -> Design:
        """The features of every row in these months, and no label."""
        return self._design(months, "rows", self.rows_between(months), None)

    def sample(self, months: range, dummies: np.ndarray | None = None) -> Sample:
        """The rows with a return. By default each industry among them has a dummy."""
        rows, span = self.rows_between(months).drop_nulls("target"), self.span(months)
        codes = np.array(self.description["industries"], dtype=np.int16)
        moments = MonthlyMoments(self._mapped("cross")[span], self._mapped("industry")[span], codes)
        design = self._design(months, "labelled", rows, dummies)
        return Sample(design, rows["target"].to_numpy(writable=True), stored=moments)

    def _design(
        self, months: range, count: str, rows: pl.DataFrame, dummies: np.ndarray | None
    ) -> Design:
        chosen = self.between(months)
        if dummies is None:
            dummies = rows["industry"].drop_nulls().unique().sort().to_numpy()
        macro = self.macro_terms(months)
        return Design(
            self.ranks,
            starts=self._offsets[self.span(months)],
            offsets=_offsets(chosen[count].to_numpy()),
            macro=macro,
            industry=rows["industry"].fill_null(NO_INDUSTRY).to_numpy(),
            dummies=dummies,
            mask=np.ones((macro.shape[1], len(self.characteristics)), dtype=bool),
        )

    def span(self, months: range) -> slice:
        """Where these months lie in `self.months`."""
        return slice(*np.searchsorted(self.months["month"], [months.start, months.stop]).tolist())

    def _row_span(self, months: range) -> slice:
        span = self.span(months)
        return slice(int(self._offsets[span.start]), int(self._offsets[span.stop]))

    def _mapped(self, name: str) -> np.ndarray:
        return np.asarray(np.load(self._path(f"{name}.npy"), mmap_mode="r"))

    def _path(self, name: str) -> Path:
        if storage.read_json(self.folder / DESCRIPTION)["fingerprint"] != self.fingerprint:
            raise GkxError(f"{self.folder} has been rebuilt since it was opened. Open it again.")
        return self.folder / name


def summary(facts: Mapping[str, Any]) -> str:
    """A panel's description in a line."""
    return (
        f"Panel{' (simulated)' * facts['simulated']}: {facts['rows']:,} rows of "
        f"{facts['stocks']:,} stocks, {facts['first_month']} to {facts['last_month']}. "
        f"Characteristics: {len(facts['characteristics'])}; macro predictors: "
        f"{len(facts['macro'])}; industries: {len(facts['industries'])}."
    )


def is_whole(folder: Path) -> bool:
    names = ["months.parquet", "rows.parquet", *(f"{name}.npy" for name in ARRAYS)]
    return all(storage.is_intact(folder / name) for name in names)


def _offsets(sizes: np.ndarray) -> np.ndarray:
    return np.append(0, sizes.cumsum(dtype=np.int64))
