"""The disk space that a panel takes, so that a build stops before the disk is full."""

import shutil
from pathlib import Path

from gkx.errors import GkxError

SCRATCH_BYTES = 8  # a cell
RANK_BYTES = 4 + 1 / 8  # a cell, with its bit for being missing
ROW_BYTES = 24


def require_for_rows(folder: Path, rows: int, width: int, *, written: int) -> None:
    """While reading: for the scratch of the rows not yet `written`, and for the ranks of all."""
    scratch = (rows - written) * width * SCRATCH_BYTES
    _require(folder, scratch + rows * (width * RANK_BYTES + ROW_BYTES), f"{rows:,} rows", width)


def require_for_months(folder: Path, rows: int, width: int, months: int, industries: int) -> None:
    """For the ranks and the monthly moments."""
    moments = 8 * months * (width + 2) * (width + 2 + industries)
    _require(folder, moments + rows * (width * RANK_BYTES + ROW_BYTES), f"{months} months", width)


def _require(folder: Path, needed: float, extent: str, width: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise GkxError(
            f"The disk cannot hold the panel: {extent} of {width:,} characteristics need at least "
            f"{needed / 1e9:.3g} GB more, and {free / 1e9:.3g} GB are free. Free some, choose an "
            "out= on another disk, or name fewer characteristics in data.features."
        )
