"""Delimited text as batches of cells, parsed a block of lines at a time on every core."""

import csv
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.csv

from gkx import threads
from gkx.errors import GkxError
from gkx.inputs import cells
from gkx.inputs.limits import require_within

BATCH_BYTES = 1 << 23
LONGEST_CELL = 25  # a float with all its digits
PROBES, PROBE_BYTES = 16, 1 << 17


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    require_within(path, "bytes unpacked", _least_bytes(path))
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(_member(archive)) as member:
            yield member
    else:
        with pa.input_stream(path) as stream:  # unpacks .gz, .bz2 and .zst
            yield stream


def _member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
    tables = [file for file in files if file.filename.lower().endswith(".csv")]
    tables = tables or [file for file in files if file.filename.lower().endswith((".txt", ".tsv"))]
    if len(tables) != 1:
        raise GkxError(
            f"{archive.filename} holds {len(tables)} CSV files. Unpack it and name the one to read."
        )
    return tables[0]


def _least_bytes(path: Path) -> int:
    """The unpacked size. Of the packed formats only a zip states it."""
    if path.suffix.lower() != ".zip":
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return _member(archive).file_size


@dataclass(frozen=True)
class Text:
    """The lines of a file after its first `skip` bytes, which hold `above` rows.

    Each has `width` cells, unless it is blank or matches the pattern `prose`.
    """

    path: Path
    skip: int
    above: int
    separator: str
    width: int
    prose: str | None
    decimal_mark: Callable[[], str]

    def least_rows(self) -> int:
        size = _least_bytes(self.path)
        with opened(self.path) as stream:
            if not isinstance(stream, pa.OSFile) or size < PROBES * PROBE_BYTES:
                return size // (LONGEST_CELL * self.width)
            probes = (stream.read_at(PROBE_BYTES, size * n // PROBES) for n in range(PROBES))
            lines = sum(probe.count(b"\n") for probe in probes)
        return int(0.9 * size * lines / (PROBES * PROBE_BYTES))

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[pl.DataFrame]:
        """The columns in `numbers` are floats in a block where all their cells are plain numbers
        or missing. Everything else is text, for the caller to interpret or refuse."""
        names = [str(column) for column in range(self.width)]
        text = dict.fromkeys(names, pa.string())
        floats = text | {names[column]: pa.float64() for column in numbers}
        mark, above = self.decimal_mark(), self.above

        def parse(block: pa.Buffer, types: dict[str, pa.DataType]) -> pl.DataFrame:
            table = pa.csv.read_csv(
                block,
                pa.csv.ReadOptions(column_names=names, block_size=1 << 21, use_threads=False),
                # Empty lines are kept, so that rows keep their numbers.
                pa.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pa.csv.ConvertOptions(
                    include_columns=[names[column] for column in columns],
                    column_types=types,
                    null_values=cells.MISSING,
                    decimal_point=mark,
                ),
            )
            return pl.DataFrame(table)

        def attempt(lines: tuple[pa.Buffer, bool]) -> pl.DataFrame | pa.Buffer:
            block, odd = lines
            for types in (floats, text) if numbers and not odd else (text,):
                with suppress(pa.ArrowInvalid):
                    return parse(block, types)
            return block

        for batch in threads.in_order(attempt, self._whole_lines()):
            # Only here, after the blocks before it, are the numbers of a block's rows known.
            if isinstance(batch, pa.Buffer):
                batch = parse(_for_arrow(self._evened(batch.to_pybytes(), above + 1)), text)
            above += len(batch)
            yield batch

    def _whole_lines(self) -> Iterator[tuple[pa.Buffer, bool]]:
        """Blocks that end where a line does, and whether each may mislead Arrow."""
        more, rest, unpacked = bytearray(BATCH_BYTES), bytearray(), 0
        with opened(self.path) as stream:
            stream.read(self.skip)
            while size := stream.readinto(more):
                require_within(self.path, "bytes unpacked", unpacked := unpacked + size)
                more = more[:size] if size < len(more) else more
                end = more.rfind(b"\n") + 1 or more.rfind(b"\r") + 1 or size
                yield _for_arrow(rest, memoryview(more)[:end]), _odd(rest + more[:4]) or _odd(more)
                rest = more[end:]
            if rest:
                yield _for_arrow(rest), _odd(rest)

    def _evened(self, block: bytes, first_row: int) -> bytes:
        """The block with blank lines and prose emptied."""
        lines = []
        for number, line in enumerate(block.splitlines(), first_row):
            text = line.decode(errors="replace")
            row = next(csv.reader([text], delimiter=self.separator), [])
            blank = not "".join(row).strip() or bool(self.prose and re.search(self.prose, text))
            if not blank and len(row) != self.width:
                raise GkxError(
                    f"{self.path}, row {number}: {len(row)} cells where the header has "
                    f"{self.width} ({text[:60]!r}). If the file was cut off, get it again; "
                    "otherwise mend or delete that row."
                )
            lines.append(b"\n" if blank else line + b"\n")
        return b"".join(lines)


def _odd(block: bytearray) -> bool:
    """Arrow would take "nan(anything)" for a number."""
    return b"(" in block and b"nan(" in block.lower()


def _for_arrow(*parts: bytes | bytearray | memoryview) -> pa.Buffer:
    # Arrow gets its own copy. Its threads abort the interpreter if they still hold a Python
    # object when an error ends the program, which also rules out its streaming reader.
    copy = pa.allocate_buffer(sum(map(len, parts)))
    pa.FixedSizeBufferWriter(copy).writelines(parts)
    return copy
