"""Delimited text as batches of cells, parsed a block of lines at a time on every core."""

import csv
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.csv

from gkx import threads
from gkx.errors import GkxError
from gkx.inputs import cells

BATCH_BYTES = 1 << 23


@contextmanager
def opened(path: Path) -> Iterator[Any]:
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


def batches(
    path: Path,
    skip: int,
    above: int,
    separator: str,
    width: int,
    prose: str | None,
    columns: list[int],
    numbers: Collection[int],
) -> Iterator[pl.DataFrame]:
    """These `columns` of the lines after the first `skip` bytes, which hold `above` rows.

    The columns in `numbers` are floats in a block where all their cells are plain numbers or
    missing. Everything else is text, for the caller to interpret or refuse.
    """
    names = [str(column) for column in range(width)]
    text = dict.fromkeys(names, pa.string())
    floats = text | {names[column]: pa.float64() for column in numbers}

    def parse(block: pa.Buffer, types: dict[str, pa.DataType]) -> pl.DataFrame:
        table = pa.csv.read_csv(
            block,
            pa.csv.ReadOptions(column_names=names, block_size=1 << 21, use_threads=False),
            # Empty lines are kept, so that rows keep their numbers.
            pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(
                include_columns=[names[column] for column in columns],
                column_types=types,
                null_values=cells.MISSING,
                strings_can_be_null=True,
            ),
        )
        return pl.DataFrame(table)

    def attempt(lines: tuple[pa.Buffer, bool]) -> pl.DataFrame | pa.Buffer:
        block, brackets = lines
        # Arrow would take "nan(anything)" for a number.
        for types in (floats, text) if numbers and not brackets else (text,):
            with suppress(pa.ArrowInvalid):
                return parse(block, types)
        return block

    for batch in threads.in_order(attempt, _whole_lines(path, skip)):
        # Only here, after the blocks before it, are the numbers of a block's rows known.
        if isinstance(batch, pa.Buffer):
            evened = _evened(batch.to_pybytes(), separator, width, prose, path, above + 1)
            batch = parse(_for_arrow(evened), text)
        above += len(batch)
        yield batch


def _whole_lines(path: Path, skip: int) -> Iterator[tuple[pa.Buffer, bool]]:
    """Blocks that end where a line does, and whether each may hold a bracket."""
    more, rest = bytearray(BATCH_BYTES), bytearray()
    with opened(path) as stream:
        stream.read(skip)
        while size := stream.readinto(more):
            more = more[:size] if size < len(more) else more
            end = more.rfind(b"\n") + 1 or more.rfind(b"\r") + 1 or size
            yield _for_arrow(rest, memoryview(more)[:end]), b"(" in rest or b"(" in more
            rest = more[end:]
        if rest:
            yield _for_arrow(rest), b"(" in rest


def _for_arrow(*parts: bytes | bytearray | memoryview) -> pa.Buffer:
    # Arrow gets its own copy. Its threads abort the interpreter if they still hold a Python
    # object when an error ends the program, which also rules out its streaming reader.
    copy = pa.allocate_buffer(sum(map(len, parts)))
    pa.FixedSizeBufferWriter(copy).writelines(parts)
    return copy


def _evened(
    block: bytes, separator: str, width: int, prose: str | None, path: Path, first_row: int
) -> bytes:
    """The block with blank lines and `prose` emptied. Any other line must have `width` cells."""
    lines = []
    for number, line in enumerate(block.splitlines(), first_row):
        text = line.decode(errors="replace")
        row = next(csv.reader([text], delimiter=separator), [])
        blank = not "".join(row).strip() or bool(prose and re.search(prose, text))
        if not blank and len(row) != width:
            raise GkxError(
                f"{path}, row {number}: {len(row)} cells where the header has {width} "
                f"({text[:60]!r}). If the file was cut off, get it again; otherwise mend or "
                "delete that row."
            )
        lines.append(b"\n" if blank else line + b"\n")
    return b"".join(lines)
