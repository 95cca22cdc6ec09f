"""Each month's ranks, moments and fingerprint, computed on every core and written in order."""

import hashlib
import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from gkx import threads
from gkx.months import spans
from gkx.panel.design import NO_INDUSTRY
from gkx.panel.moments import month_moments
from gkx.panel.placebo import Placebos
from gkx.panel.probe import Probe
from gkx.panel.ranks import rank_month
from gkx.panel.scratch import Scratch
from gkx.panel.store import ARRAYS


@dataclass(frozen=True)
class Values:
    """The raw characteristics of rows: from each scratch file, at the place in the column of its
    name, and then the market cap if `with_size`."""

    scratches: dict[str, Scratch]
    with_size: bool

    def of(self, rows: pl.DataFrame) -> np.ndarray:
        parts = []
        for column, scratch in self.scratches.items():
            part = scratch.read(rows[column].drop_nulls().to_numpy())
            if len(part) < len(rows):
                found, part = part, np.full((len(rows), part.shape[1]), np.nan)
                part[rows[column].is_not_null().to_numpy()] = found
            parts.append(part)
        if self.with_size:
            parts.append(rows["market_cap"].to_numpy()[:, None])
        return np.hstack(parts) if len(parts) > 1 else parts[0]


def write_months(
    rows: pl.DataFrame,
    calendar: pl.DataFrame,
    codes: np.ndarray,
    values: Values,
    placebos: Placebos | None,
    probe: Probe,
    folder: Path,
) -> pl.DataFrame:
    """Write the ranks, what was missing and the moments. Return the calendar with row counts.

    `rows` are in the panel's order. The `probe` sees the characteristics, the cap and the price.
    """
    months = (rows[span] for _, span in spans(rows["month"]))
    work = (
        (month, macro, placebos.advance(month["id"].to_physical().to_numpy()) if placebos else None)
        for month, macro in zip(months, calendar.drop("risk_free").rows(), strict=True)
    )
    summaries = []
    # Every core has a month of its own, so BLAS threads would only compete with them.
    with ExitStack() as stack, threadpool_limits(1, "blas"):
        writers = [stack.enter_context(_ArrayWriter(folder / f"{name}.npy")) for name in ARRAYS]
        for parts, summary, sample in threads.in_order(partial(_month, codes, values, probe), work):
            for writer, part in zip(writers, parts, strict=True):
                writer.append(part)
            summaries.append(summary)
            probe.add(sample)
    return calendar.hstack(
        pl.DataFrame(summaries, ["rows", "labelled", "fingerprint"], orient="row")
    )


def _month(
    codes: np.ndarray,
    source: Values,
    probe: Probe,
    work: tuple[pl.DataFrame, tuple[float, ...], np.ndarray | None],
) -> tuple[list[np.ndarray], tuple[int, int, str], np.ndarray]:
    """The month's part of each of the `ARRAYS`, its row counts and fingerprint, and its sample."""
    rows, macro, placebos = work
    values, places = source.of(rows), probe.places(int(macro[0]))
    cap = rows["market_cap"].to_numpy()
    price = rows["price"].to_numpy()[places] if "price" in rows.columns else np.nan * places
    sample = np.column_stack([values[places], cap[places], price])
    if placebos is not None:
        values = np.hstack([values, placebos])

    ranks, missing = rank_month(values), np.packbits(~np.isfinite(values), axis=1)
    target = rows["target"].drop_nulls().to_numpy()
    industry = rows["industry"].fill_null(NO_INDUSTRY).to_numpy()
    labelled = len(target)
    cross, by_industry = month_moments(ranks[:labelled], target, industry[:labelled], codes)
    digest = hashlib.sha256(np.array(macro).tobytes())
    # The labels, since the numbers behind them move when a later month brings a new one.
    stocks = rows["id"]
    ids = stocks.to_numpy().data if stocks.dtype.is_integer() else "\n".join(stocks).encode()
    for part in (ranks.data, target.data, industry.data, ids, np.nan_to_num(cap).data):
        digest.update(part)
    summary = len(rows), labelled, digest.hexdigest()[:24]
    return [ranks, missing, cross[None], by_industry[None]], summary, sample


class _ArrayWriter:
    """A .npy file that grows along its first axis. NumPy pads the header to allow for that."""

    def __init__(self, path: Path) -> None:
        self._file: IO[bytes] = path.open("wb")
        self._header: dict[str, Any] = {}

    def __enter__(self) -> "_ArrayWriter":
        return self

    def append(self, part: np.ndarray) -> None:
        if not self._header:
            empty = np.lib.format.header_data_from_array_1_0(part[:0])
            self._header = empty | {"fortran_order": False}
            np.lib.format.write_array_header_1_0(self._file, self._header)
        self._header["shape"] = (self._header["shape"][0] + len(part), *part.shape[1:])
        self._file.write(part.ravel().data)

    def __exit__(self, *error: object) -> None:
        with self._file:
            if self._header:
                self._file.seek(0)
                np.lib.format.write_array_header_1_0(self._file, self._header)
            self._file.flush()
            os.fsync(self._file.fileno())
