"""Ken French's monthly factor files."""

from collections.abc import Sequence

import polars as pl

from gkx.errors import GkxError
from gkx.inputs.duplicates import collapse
from gkx.inputs.table import Source, Table

FACTORS = {
    "Mkt-RF": ["mkt-rf", "mkt.rf", "mkt_rf", "mkt rf", "mktrf"],
    "SMB": ["smb"],
    "HML": ["hml"],
    "RMW": ["rmw"],
    "CMA": ["cma"],
    "Mom": ["mom", "umd"],
}
MISSING_NUMBERS = [-99.99, -999.0]
# The dates have no heading, for which pandas, R and Polars each put a name of their own.
_DATE = ["date", "yyyymm", "month", "dateff", "", "unnamed: 0", "x", "...1"]
# Below the months come a title, a row for each year and the copyright.
_FOOTER = r"(?i)annual|january-december|copyright|^\s*\d{4}(\.0*)?\s*$"


def read(sources: Sequence[Source]) -> pl.DataFrame:
    """`month` and those of the `FACTORS` that the files hold, as decimal returns.

    Each month comes from the first file that has it. SMB differs between the files of three and of
    five factors, so it comes only from the latter if there is one.
    """
    frames = [_read(file) for source in sources for file in _files(source)]
    if not frames:
        return pl.DataFrame()
    if any({"SMB", "RMW"} <= set(frame.columns) for frame in frames):
        frames = [f if "RMW" in f.columns else f.drop("SMB", strict=False) for f in frames]
    months = pl.concat(frames, how="diagonal").group_by("month")
    return months.agg(pl.all().drop_nulls().first()).sort("month")


def _files(source: Source) -> list[Source]:
    """A folder stands for the files in it."""
    if isinstance(source, pl.DataFrame):
        return [source]
    path = source.expanduser()
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    if not (found := [file for file in files if file.is_file()]):
        raise GkxError(f"data.factors: there is no file {path}. Check the path.")
    return [*found]


def _read(source: Source) -> pl.DataFrame:
    any_factor = [spelling for spellings in FACTORS.values() for spelling in spellings]
    found = Table(source, "data.factors", {"date": _DATE, "factor": any_factor})
    held = {name: names for name, names in FACTORS.items() if set(names) & set(found.headings)}
    table = Table(source, "data.factors", {"date": _DATE, **held}, skip=_FOOTER)
    frame = table.read().with_columns(pl.col(list(held)).replace(MISSING_NUMBERS, None))
    frame = collapse(frame, table.name).drop("row")
    largest = frame.select(pl.max_horizontal(pl.col(list(held)).abs().max())).item()
    if largest is None:
        raise GkxError(f"{table.name} has no factor returns. Check data.factors.")
    # The files are in percent. No factor has stayed within ±1% for long, nor moved by 100%.
    return frame.with_columns(pl.col(list(held)) / (100 if largest > 1 else 1))
