"""Files and frames as a few first rows, to find the header in, and then batches of cells."""

import csv
import logging
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl
import pyarrow as pa
import pyarrow.parquet

from gkx.inputs import cells, delimited

HEADER_WITHIN = 50  # rows
HEAD_BYTES = 1 << 18
BATCH_ROWS = 50_000

# It warns of every empty column in a sheet, also of those that are never read.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)

READ_ERRORS = (
    OSError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    pa.ArrowException,
    fastexcel.FastExcelError,
)


@dataclass(frozen=True)
class Header:
    """One way to read a source: a row that may be its header, and the rows that follow it."""

    names: list[str]
    # Given column positions, yields those columns in that order. The second list names those
    # that may be parsed as numbers with a decimal point, which a source of text does faster.
    batches: Callable[[list[int], list[int]], Iterator[pl.DataFrame]]
    # The number of the first data row, as an editor or a spreadsheet shows it.
    first_row: int = 1
    decimal_mark: Callable[[], str] = lambda: "."


def headers(source: Path | pl.DataFrame, prose: str | None) -> Iterator[Header]:
    """In delimited text, a line that matches the pattern `prose` need not have all its cells."""
    if isinstance(source, pl.DataFrame):
        yield Header(source.columns, lambda columns, _: source[:, columns].iter_slices(BATCH_ROWS))
    elif source.suffix.lower() == ".parquet":
        yield Header(pa.parquet.read_schema(source).names, partial(_parquet_batches, source))
    elif source.suffix.lower() in (".xlsx", ".xls"):
        yield from _sheet_headers(source)
    else:
        yield from _text_headers(source, prose)


def _parquet_batches(path: Path, columns: list[int], _: list[int]) -> Iterator[pl.DataFrame]:
    with pa.parquet.ParquetFile(path, pre_buffer=False) as file:
        names = [file.schema_arrow.names[column] for column in columns]
        for batch in file.iter_batches(BATCH_ROWS, columns=names):
            yield pl.DataFrame(batch).select(pl.nth(range(len(names))))


def _sheet_headers(path: Path) -> Iterator[Header]:
    book = fastexcel.read_excel(path)

    def batches(sheet: str, above: int, columns: list[int], _: list[int]) -> Iterator[pl.DataFrame]:
        yield book.load_sheet(
            sheet, header_row=None, skip_rows=above, schema_sample_rows=None
        ).to_polars()[:, columns]

    for sheet in sorted(book.sheet_names, key=lambda name: name.strip().lower() != "monthly"):
        head = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=HEADER_WITHIN, dtypes="string"
        )
        for number, row in enumerate(head.to_polars().iter_rows(), 1):
            yield Header([name or "" for name in row], partial(batches, sheet, number), number + 1)


def _text_headers(path: Path, prose: str | None) -> Iterator[Header]:
    with delimited.opened(path) as stream:
        raw = stream.read(HEAD_BYTES).splitlines(keepends=True)
    lines = [line.decode("utf-8-sig", errors="replace") for line in raw]
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in ",;\t|":
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            skip = sum(map(len, raw[:number]))
            batches = partial(delimited.batches, path, skip, number, separator, len(names), prose)
            yield Header(names, batches, number + 1, partial(_mark, lines[number:], separator))


def _mark(lines: list[str], separator: str) -> str:
    return cells.decimal_mark(c for row in csv.reader(lines, delimiter=separator) for c in row)
