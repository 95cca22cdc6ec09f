"""Files and frames as a few first rows, to find the header in, and then batches of cells."""

import csv
import logging
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from gkx.errors import GkxError
from gkx.inputs import cells

HEADER_WITHIN = 50  # rows
HEAD_BYTES = 1 << 18
BATCH_BYTES = 1 << 23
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
    # Given column positions, yields those columns in that order.
    batches: Callable[[list[int]], Iterator[pl.DataFrame]]
    # The number of the first data row, as an editor or a spreadsheet shows it.
    first_row: int = 1
    decimal_mark: Callable[[], str] = lambda: "."


def headers(source: Path | pl.DataFrame) -> Iterator[Header]:
    if isinstance(source, pl.DataFrame):
        yield Header(source.columns, lambda columns: source[:, columns].iter_slices(BATCH_ROWS))
    elif source.suffix.lower() == ".parquet":
        yield Header(pa.parquet.read_schema(source).names, partial(_parquet_batches, source))
    elif source.suffix.lower() in (".xlsx", ".xls"):
        yield from _sheet_headers(source)
    else:
        yield from _text_headers(source)


def _parquet_batches(path: Path, columns: list[int]) -> Iterator[pl.DataFrame]:
    with pa.parquet.ParquetFile(path, pre_buffer=False) as file:
        names = [file.schema_arrow.names[column] for column in columns]
        for batch in file.iter_batches(BATCH_ROWS, columns=names):
            yield pl.DataFrame(batch).select(pl.nth(range(len(names))))


def _sheet_headers(path: Path) -> Iterator[Header]:
    book = fastexcel.read_excel(path)

    def batches(sheet: str, above: int, columns: list[int]) -> Iterator[pl.DataFrame]:
        yield book.load_sheet(
            sheet, header_row=None, skip_rows=above, schema_sample_rows=None
        ).to_polars()[:, columns]

    for sheet in sorted(book.sheet_names, key=lambda name: name.strip().lower() != "monthly"):
        head = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=HEADER_WITHIN, dtypes="string"
        )
        for number, row in enumerate(head.to_polars().iter_rows(), 1):
            yield Header([name or "" for name in row], partial(batches, sheet, number), number + 1)


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with pa.input_stream(path) as stream:  # unpacks .gz, .bz2 and .zst
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        names = [
            n for n in archive.namelist() if n.lower().endswith(".csv") and "__MACOSX" not in n
        ]
        if len(names) != 1:
            raise GkxError(
                f"{path} holds {len(names)} CSV files. Unpack it and name the one to read."
            )
        with archive.open(names[0]) as member:
            yield member


def _text_headers(path: Path) -> Iterator[Header]:
    with _open(path) as stream:
        raw = stream.read(HEAD_BYTES).splitlines(keepends=True)
    lines = [line.decode("utf-8-sig", errors="replace") for line in raw]
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in ",;\t|":
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            skip = sum(map(len, raw[:number]))
            batches = partial(_text_batches, path, skip, number, separator, len(names))
            yield Header(names, batches, number + 1, partial(_mark, lines[number:], separator))


def _mark(lines: list[str], separator: str) -> str:
    return cells.decimal_mark(c for row in csv.reader(lines, delimiter=separator) for c in row)


def _text_batches(
    path: Path, skip: int, above: int, separator: str, width: int, columns: list[int]
) -> Iterator[pl.DataFrame]:
    names = [str(column) for column in range(width)]
    options = (
        pa.csv.ReadOptions(column_names=names, block_size=1 << 21),
        # Empty lines are kept, so that rows keep their numbers.
        pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            include_columns=[names[column] for column in columns],
            column_types=dict.fromkeys(names, pa.string()),
            null_values=cells.MISSING,
            strings_can_be_null=True,
        ),
    )

    def parse(block: bytes) -> pl.DataFrame:
        # Arrow gets its own copy. Its threads abort the interpreter if they still hold a Python
        # object when an error ends the program, which also rules out its streaming reader.
        copy = pa.BufferOutputStream()
        copy.write(block)
        return pl.DataFrame(pa.csv.read_csv(copy.getvalue(), *options))

    for block in _whole_lines(path, skip):
        try:
            batch = parse(block)
        except pa.ArrowInvalid:
            batch = parse(_evened(block, separator, width, path, above + 1))
        above += len(batch)
        yield batch


def _whole_lines(path: Path, skip: int) -> Iterator[bytes]:
    with _open(path) as stream:
        stream.read(skip)
        rest = b""
        while more := stream.read(BATCH_BYTES):
            block = rest + more
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1 or len(block)
            rest = block[end:]
            yield block[:end]
        if rest:
            yield rest


def _evened(block: bytes, separator: str, width: int, path: Path, first_row: int) -> bytes:
    """The block with its blank lines emptied. Any other line must have `width` cells."""
    lines = []
    for number, line in enumerate(block.splitlines(), first_row):
        text = line.decode(errors="replace")
        row = next(csv.reader([text], delimiter=separator), [])
        blank = not "".join(row).strip()
        if not blank and len(row) != width:
            raise GkxError(
                f"{path}, row {number}: {len(row)} cells where the header has {width} "
                f"({text[:60]!r}). If the file was cut off, get it again; otherwise mend or "
                "delete that row."
            )
        lines.append(b"\n" if blank else line + b"\n")
    return b"".join(lines)
