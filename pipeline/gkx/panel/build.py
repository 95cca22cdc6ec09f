"""Building the panel: read, align, rank, and attach the macro predictors and the target.

The characteristics pass through a scratch file, and are then ranked a month at a time. Memory holds
one batch or one month of them, and a few numbers for every row, whatever the order of the file.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from gkx import fingerprints, published, storage
from gkx.errors import GkxError
from gkx.inputs import crsp, datashare, welch_goyal
from gkx.inputs.duplicates import collapse
from gkx.inputs.table import Source, Table
from gkx.months import month_text
from gkx.panel import align
from gkx.panel.design import NO_INDUSTRY
from gkx.panel.moments import month_moments
from gkx.panel.ranks import rank_month
from gkx.panel.store import ARRAYS, DESCRIPTION

ROW_COLUMNS = ["id", "month", "industry", "market_cap", "target"]


@dataclass(frozen=True)
class Inputs:
    """The three tables, with their headers checked and no row read yet."""

    characteristics: Table
    returns: Table
    macro: Table

    @classmethod
    def open(cls, characteristics: Source, returns: Source, macro: Source) -> "Inputs":
        return cls(
            datashare.open_table(characteristics),
            crsp.open_table(returns),
            welch_goyal.open_table(macro),
        )

    @property
    def names(self) -> list[str]:
        return datashare.names(self.characteristics)


def build(inputs: Inputs, folder: Path, period: range, macro_lag: int, key: str | None) -> None:
    """Write the panel of the months in `period` into an empty folder. `key` is kept with it."""
    macro, returns = welch_goyal.read(inputs.macro), crsp.read(inputs.returns)
    scratch = folder / "characteristics.scratch"
    rows = _spill(inputs, scratch).join(returns, on=["id", "month"], how="left")
    in_period = rows.filter(pl.col("month").is_between(period.start, period.stop, closed="left"))
    with_returns = in_period.drop_nulls("total")["month"].unique()
    if with_returns.is_empty():
        raise GkxError(
            f"No stock-month in the study's period is in both {inputs.characteristics.name} "
            f"({_extent(rows)}) and {inputs.returns.name} ({_extent(returns)}). Check that they "
            "cover the same stocks, and check split.start and split.last_test_year."
        )
    calendar = align.calendar(in_period["month"], with_returns, macro, inputs.macro.name, macro_lag)
    rows = align.with_target(in_period, calendar).sort("month", pl.col("target").is_null(), "id")
    left_out = len(in_period) - len(rows)
    del returns, in_period

    codes = rows["industry"].drop_nulls().unique().sort().to_numpy()
    months = _write_months(_months(inputs, rows, scratch), calendar, codes, folder)
    scratch.unlink()
    rows = rows.unique(["id", "month"], keep="first", maintain_order=True).select(ROW_COLUMNS)
    simulated = any(t.simulated for t in (inputs.characteristics, inputs.returns, inputs.macro))
    storage.write_frame(folder / "rows.parquet", rows, simulated=simulated)
    storage.write_frame(folder / "months.parquet", months, simulated=simulated)
    description = {
        "key": key,
        "fingerprint": fingerprints.of_values(inputs.names, *months["fingerprint"], simulated),
        "simulated": simulated,
        "first_month": month_text(months["month"][0]),
        "last_month": month_text(months["month"][-1]),
        "rows": len(rows),
        "rows_without_return": rows["target"].null_count(),
        "rows_outside_returns": left_out,
        "months_without_return": int((months["labelled"] == 0).sum()),
        "stocks": rows["id"].n_unique(),
        "start": period.start,
        "macro_lag": macro_lag,
        "macro": list(welch_goyal.PREDICTORS),
        "characteristics": inputs.names,
        "absent": [name for name in published.characteristics() if name not in inputs.names],
        "empty": _never_observed(inputs.names, folder),
        "industries": codes.tolist(),
    }
    storage.write_json(folder / DESCRIPTION, description)


def _never_observed(names: list[str], folder: Path) -> list[str]:
    always = np.bitwise_and.reduce(np.load(folder / "missing.npy", mmap_mode="r"), axis=0)
    return [name for name, empty in zip(names, np.unpackbits(always), strict=False) if empty]


def _extent(frame: pl.DataFrame) -> str:
    months = frame["month"].sort()
    return f"{month_text(months[0])} to {month_text(months[-1])}" if len(months) else "no values"


def _spill(inputs: Inputs, scratch: Path) -> pl.DataFrame:
    """Write the raw characteristics to `scratch`. Return the rest, with each row's `place`."""
    table, kept = inputs.characteristics, []
    with scratch.open("wb") as file:
        for batch in datashare.batches(table):
            file.write(batch.select(inputs.names).to_numpy(order="c").data)
            kept.append(batch.select("row", "id", "date", "industry", "market_cap"))
    return table.with_months(pl.concat(kept)).with_row_index("place")


def _months(
    inputs: Inputs, rows: pl.DataFrame, scratch: Path
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each month's distinct rows, and their ranks."""
    names = inputs.names
    for _, month in rows.group_by("month", maintain_order=True):
        # Mapped anew each month, so that the pages of earlier months leave this process.
        raw = np.memmap(scratch, np.float64, "r").reshape(-1, len(names))[month["place"].to_numpy()]
        month = month.drop("place").hstack(pl.DataFrame(raw, names, orient="row").fill_nan(None))
        month = collapse(month, inputs.characteristics.name)
        yield month.select(ROW_COLUMNS), rank_month(month.select(names))


def _write_months(
    months: Iterator[tuple[pl.DataFrame, pl.DataFrame]],
    calendar: pl.DataFrame,
    codes: np.ndarray,
    folder: Path,
) -> pl.DataFrame:
    """Write the ranks, what was missing and the moments. Return the calendar with row counts."""
    summaries = []
    # Idle BLAS threads would spin while Polars ranks the next month.
    with ExitStack() as stack, threadpool_limits(1, "blas"):
        writers = {
            name: stack.enter_context(_ArrayWriter(folder / f"{name}.npy")) for name in ARRAYS
        }
        for (rows, ranked), macro in zip(months, calendar.drop("risk_free").rows(), strict=True):
            ranks = ranked.to_numpy(order="c", writable=True)
            missing = np.isnan(ranks)
            ranks[missing] = 0
            target = rows["target"].drop_nulls().to_numpy()
            industry = rows["industry"].fill_null(NO_INDUSTRY).to_numpy()
            labelled = len(target)
            cross, by_industry = month_moments(ranks[:labelled], target, industry[:labelled], codes)
            parts = ranks, np.packbits(missing, axis=1), cross[None], by_industry[None]
            for writer, part in zip(writers.values(), parts, strict=True):
                writer.append(part)
            digest = hashlib.sha256(np.array(macro).tobytes())
            caps = rows["market_cap"].fill_null(0).to_numpy()
            for part in (ranks, target, industry, rows["id"].to_numpy(), caps):
                digest.update(part.data)
            summaries.append((len(rows), labelled, digest.hexdigest()[:24]))
    summary = pl.DataFrame(summaries, ["rows", "labelled", "fingerprint"], orient="row")
    return calendar.hstack(summary)


class _ArrayWriter:
    """A .npy file that grows along its first axis. NumPy pads the header to allow for that."""

    def __init__(self, path: Path) -> None:
        self._file: IO[bytes] = path.open("wb")
        self._length = 0

    def __enter__(self) -> "_ArrayWriter":
        return self

    def append(self, part: np.ndarray) -> None:
        self._length += len(part)
        header = np.lib.format.header_data_from_array_1_0(part)
        header |= {"shape": (self._length, *part.shape[1:]), "fortran_order": False}
        self._file.seek(0)
        np.lib.format.write_array_header_1_0(self._file, header)
        self._file.seek(0, os.SEEK_END)
        self._file.write(part.tobytes())

    def __exit__(self, *error: object) -> None:
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
