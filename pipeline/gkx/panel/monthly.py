"""Each month's ranks, moments and fingerprint, computed on every core and written in order."""

import hashlib
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from gkx import threads
from gkx.inputs.duplicates import collapse
from gkx.months import spans
from gkx.panel.design import NO_INDUSTRY
from gkx.panel.moments import month_moments
from gkx.panel.placebo import Placebos
from gkx.panel.ranks import rank_month
from gkx.panel.scratch import Scratch
from gkx.panel.store import ARRAYS


def write_months(
    rows: pl.DataFrame,
    calendar: pl.DataFrame,
    codes: np.ndarray,
    scratch: Scratch,
    placebos: Placebos | None,
    source: str,
    folder: Path,
) -> pl.DataFrame:
    """Write the ranks, what was missing and the moments. Return the calendar with row counts.

    `rows` are in the panel's order, each with its `row` in file `source` and `place` in `scratch`.
    """
    months = (rows[span] for _, span in spans(rows["month"]))
    work = (
        (month, macro, placebos.advance(month["id"].to_numpy()) if placebos else None)
        for month, macro in zip(months, calendar.drop("risk_free").rows(), strict=True)
    )
    summaries = []
    # Every core has a month of its own, so BLAS threads would only compete with them.
    with ExitStack() as stack, threadpool_limits(1, "blas"):
        writers = [stack.enter_context(_ArrayWriter(folder / f"{name}.npy")) for name in ARRAYS]
        for parts, summary in threads.in_order(partial(_month, codes, scratch, source), work):
            for writer, part in zip(writers, parts, strict=True):
                writer.append(part)
            summaries.append(summary)
    return calendar.hstack(
        pl.DataFrame(summaries, ["rows", "labelled", "fingerprint"], orient="row")
    )


def _month(
    codes: np.ndarray,
    scratch: Scratch,
    source: str,
    work: tuple[pl.DataFrame, tuple[float, ...], np.ndarray | None],
) -> tuple[list[np.ndarray], tuple[int, int, str]]:
    """The month's part of each of the `ARRAYS`, and its row counts and fingerprint."""
    rows, macro, placebos = work
    values = scratch.read(rows["place"].to_numpy())
    if placebos is not None:
        values = np.hstack([values, placebos])
    if len(np.unique(rows["id"].to_numpy())) < len(rows):
        cells = pl.DataFrame(np.where(np.isfinite(values), values, np.nan), orient="row")
        distinct = collapse(rows.drop("place").hstack(cells.fill_nan(None)), source)
        kept = rows["row"].is_in(distinct["row"].implode())
        rows, values = rows.filter(kept), values[kept.to_numpy()]

    ranks, missing = rank_month(values), np.packbits(~np.isfinite(values), axis=1)
    target = rows["target"].drop_nulls().to_numpy()
    industry = rows["industry"].fill_null(NO_INDUSTRY).to_numpy()
    labelled = len(target)
    cross, by_industry = month_moments(ranks[:labelled], target, industry[:labelled], codes)
    digest = hashlib.sha256(np.array(macro).tobytes())
    caps = rows["market_cap"].fill_null(0).to_numpy()
    for part in (ranks, target, industry, rows["id"].to_numpy(), caps):
        digest.update(part.data)
    summary = len(rows), labelled, digest.hexdigest()[:24]
    return [ranks, missing, cross[None], by_industry[None]], summary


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
        self._file.write(part.ravel().data)

    def __exit__(self, *error: object) -> None:
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
