"""Files and frames as a few first rows, to find the header in, and then batches of cells."""

import csv
import logging
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl
import pyarrow as pa
import pyarrow.parquet

from gkx.inputs import cells, delimited
from gkx.months import month_end

HEADER_WITHIN = 50  # rows
HEAD_BYTES = 1 << 18
BATCH_ROWS = 50_000
BATCH_CELLS = 5_000_000

# It warns of every empty column in a sheet, also of those that are never read.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)

READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    csv.Error,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
    pa.ArrowException,
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
)
_EXCEL_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


@dataclass(frozen=True)
class Header:
    """One way to read a source: a row that may be its header, and the rows that follow it."""

    names: list[str]
    # Given distinct column positions, yields those columns in that order. The second list names
    # those that may be parsed as numbers, which a source of text does faster.
    batches: Callable[[list[int], list[int]], Iterator[pl.DataFrame]]
    # How many rows there are at least, as far as that shows without reading them.
    rows: Callable[[], int]
    # The number of the first data row, as an editor or a spreadsheet shows it.
    first_row: int = 1
    decimal_mark: Callable[[], str] = lambda: "."


def headers(source: Path | pl.DataFrame, prose: str | None) -> Iterator[Header]:
    """In delimited text, a line that matches the pattern `prose` need not have all its cells."""
    if isinstance(source, pl.DataFrame):
        yield Header(
            source.columns,
            lambda columns, _: source[:, columns].iter_slices(_batch_rows(len(columns))),
            lambda: len(source),
        )
    elif source.suffix.lower() in (".parquet", ".pq"):
        yield Header(
            pa.parquet.read_schema(source).names,
            partial(_parquet_batches, source),
            lambda: pa.parquet.read_metadata(source).num_rows,
        )
    elif source.suffix.lower() == ".dta":
        yield _stata_header(source)
    elif source.suffix.lower() in (".xlsx", ".xls"):
        yield from _sheet_headers(source)
    else:
        yield from _text_headers(source, prose)


def _batch_rows(width: int) -> int:
    return min(BATCH_ROWS, BATCH_CELLS // width)


def _parquet_batches(path: Path, columns: list[int], _: list[int]) -> Iterator[pl.DataFrame]:
    with pa.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        every = file.schema_arrow.names
        names = [every[column] for column in columns]
        for batch in file.iter_batches(_batch_rows(len(names)), columns=names):
            # Column by column: one that is kept would otherwise hold the whole batch in memory.
            yield pl.DataFrame([_series(batch.field(n), batch[n]) for n in names])


def _series(field: pa.Field, column: pa.Array) -> pl.Series:
    # A pandas period is stored as a count of months or days since 1970. Its unit is in the field's
    # metadata or, once pandas has registered its types, in the field's type.
    described = f"{field.metadata} freq={getattr(field.type, 'freq', '')}"
    if not (period := re.search(r'freq(?:": "|=)([MD])', described)):
        return pl.Series(field.name, column)
    count = pl.lit(pl.Series(getattr(column, "storage", column)))
    day = month_end(count + 12 * 1970) if period[1] == "M" else count.cast(pl.Date)
    return pl.select(day.alias(field.name)).to_series()


def _stata_header(path: Path) -> Header:
    import pandas as pd  # loads slowly

    # Value labels stand for codes, which are read as they are.
    opened = partial(pd.read_stata, path, convert_categoricals=False)
    with opened(iterator=True) as reader:
        names = list(reader.variable_labels())

    def batches(columns: list[int], _: list[int]) -> Iterator[pl.DataFrame]:
        wanted = [names[column] for column in columns]
        with opened(columns=wanted, chunksize=_batch_rows(len(names))) as chunks:
            yield from map(from_pandas, chunks)

    # A cell takes 8 bytes if it is a number, and seldom more if it is text.
    return Header(names, batches, lambda: path.stat().st_size // (16 * len(names)))


def from_pandas(frame: Any) -> pl.DataFrame:
    # Arrow takes neither pandas periods nor columns that mix numbers with codes such as "C".
    loose = [name for name, kind in frame.dtypes.items() if kind.kind == "O"]
    return pl.from_pandas(frame.astype(dict.fromkeys(loose, "string")) if loose else frame)


def _sheet_headers(path: Path) -> Iterator[Header]:
    book = fastexcel.read_excel(path)
    for sheet in sorted(book.sheet_names, key=lambda name: name.strip().lower() != "monthly"):
        head = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=HEADER_WITHIN, dtypes="string"
        )
        for number, row in enumerate(head.to_polars().iter_rows(), 1):
            batches = partial(_sheet_batches, book, sheet, number)
            yield Header([name or "" for name in row], batches, lambda: 0, number + 1)


def _sheet_batches(
    book: fastexcel.ExcelReader, name: str, above: int, columns: list[int], _: list[int]
) -> Iterator[pl.DataFrame]:
    sheet = book.load_sheet(name, header_row=None, skip_rows=above, schema_sample_rows=None)
    values, faults = sheet.to_arrow_with_errors()
    series = pl.DataFrame(values).get_columns()
    # A formula's error would pass for an empty cell.
    for fault in faults.errors if faults else ():
        row, column = fault.offset_position
        if column in columns and (found := re.search(r"Error\((\w+)\)", fault.detail)):
            shown = _EXCEL_ERRORS.get(found[1], f"#{found[1].upper()}!")
            series[column] = series[column].cast(pl.String).scatter(row, shown)
    yield pl.DataFrame([series[column] for column in columns])


def _text_headers(path: Path, prose: str | None) -> Iterator[Header]:
    with delimited.opened(path) as stream:
        raw = stream.read(HEAD_BYTES).splitlines(keepends=True)
    lines = [line.decode("utf-8-sig", errors="replace") for line in raw]
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in ",;\t|":
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            mark = cache(partial(_mark, lines[number:], separator))
            text = delimited.Text(
                path, sum(map(len, raw[:number])), number, separator, len(names), prose, mark
            )
            yield Header(names, text.batches, text.least_rows, number + 1, mark)


def _mark(lines: list[str], separator: str) -> str:
    # Only a quoted cell can hold the separator.
    if ('"' if separator == "," else ",") not in "".join(lines):
        return "."
    return cells.decimal_mark(c for row in csv.reader(lines, delimiter=separator) for c in row)
