"""The one loader under every reader: named columns of a monthly table, as numbers and months."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from polars import selectors

from gkx.errors import GkxError
from gkx.inputs import cells, dates, formats

Source = Path | pl.DataFrame
# Our name for each column, with the names that it has in files, in lower case and best first.
Columns = Mapping[str, Sequence[str]]

# Files of the simulated market have this column, so that no result from them passes for real.
STAMP = "simulated"


class Table:
    """A table with a `date` column. Its other columns are numbers; an `id` is a whole one.

    `codes` mean a missing number, and the columns in `text` are kept as written. A row is left out
    if its date, or its whole line, matches the pattern `skip`; with `skip`, so is a second header.

    Attributes
    ----------
    name : how messages refer to the table
    columns : our names of the columns that were found
    headings : the normalised names of all columns, read or not
    """

    def __init__(
        self,
        source: Source,
        setting: str,
        required: Columns,
        optional: Columns | None = None,
        codes: Sequence[str] = (),
        text: Sequence[str] = (),
        skip: str | None = None,
    ) -> None:
        self.name = str(source) if isinstance(source, Path) else f"the frame given as {setting}"
        self._codes, self._skip = codes, skip
        with self._reading():
            self._header = self._find_header(source, setting, required)
            self._mark = self._header.decimal_mark()
        self.headings = names = list(map(normalised, self._header.names))
        self.simulated = STAMP in names
        self._positions = _positions(names, {**required, **(optional or {})})
        self.columns = list(self._positions)
        self._numeric = [column for column in self.columns if column not in ("date", *text)]
        for position in self._positions.values():
            if names[position] and names.count(names[position]) > 1:
                raise GkxError(f"{self.name} has two columns named {names[position]}. Keep one.")

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows that are not empty: `row`, `date` as written, and the rest as floats.

        A missing number is null, NaN or infinite; `finite` makes it null.
        """
        first, found = self._header.first_row, False
        numbers = [self._positions[column] for column in self._numeric if self._mark == "."]
        with self._reading():
            for batch in self._header.batches(list(self._positions.values()), numbers):
                batch.columns = self.columns
                parsed = self._parse(batch.with_row_index("row", first))
                first += len(batch)
                if len(parsed):
                    found = True
                    yield parsed
        if not found:
            raise GkxError(f"{self.name} has a header but no rows.")

    def read(self) -> pl.DataFrame:
        """All rows, with `month` in place of `date` and every number finite or null."""
        return self.with_months(pl.concat(self.batches()).with_columns(finite(selectors.float())))

    def with_months(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Replace `date` by `month`. The frame must hold all rows: spelling is judged on them."""
        spellings = frame["date"].unique(maintain_order=True)
        try:
            months = dates.parse_months(spellings.to_list())
        except dates.DateError as error:
            row = frame.filter(pl.col("date") == error.spelling)["row"][0]
            raise self.fault(row, "date", str(error)) from error
        month = pl.col("date").replace_strict(spellings, months, return_dtype=pl.Int32)
        return frame.with_columns(month=month).drop("date")

    def heading(self, column: str) -> str:
        """A column's name in the file, or its number if it has none."""
        position = self._positions[column]
        return self._header.names[position].strip() or str(position + 1)

    def fault(self, row: int, column: str, problem: str) -> GkxError:
        return GkxError(f"{self.name}, row {row}, column {self.heading(column)}: {problem}")

    def refuse(self, frame: pl.DataFrame, column: str, wrong: pl.Expr, problem: str) -> None:
        """Raise for the first row where `wrong` holds; `{}` in `problem` stands for its value."""
        if (index := frame.select(wrong.arg_true().first()).item()) is not None:
            raise self.fault(frame["row"][index], column, problem.format(frame[column][index]))

    def _find_header(self, source: Source, setting: str, required: Columns) -> formats.Header:
        closest: list[str] = []
        for header in formats.headers(source, self._skip):
            names = list(map(normalised, header.names))
            if len(_positions(names, required)) == len(required):
                return header
            closest = max(closest, names, key=lambda seen: len(_positions(seen, required)))
        found = _positions(closest, required)
        absent = ", ".join(
            " or ".join(names[:3]) for key, names in required.items() if key not in found
        )
        if not found:
            raise GkxError(
                f"{self.name} has no header with the columns {absent}. Check that {setting} is the "
                "right file, saved as CSV in UTF-8, Parquet or Excel."
            )
        raise GkxError(
            f"{self.name} lacks a column: {absent}. It has {', '.join(closest[:12])}"
            f"{', ...' if len(closest) > 12 else ''}. Rename or add the column, or check {setting}."
        )

    def _parse(self, batch: pl.DataFrame) -> pl.DataFrame:
        numeric = self._numeric
        batch = batch.with_columns(pl.exclude("row", *numeric).cast(pl.String))
        if self._skip:
            cell = pl.col(numeric[0]).cast(pl.String).str.strip_chars().str.to_lowercase()
            header = cell == normalised(self.heading(numeric[0]))
            batch = batch.remove(pl.col("date").str.contains(self._skip) | header)
        kinds = dict(zip(batch.columns, batch.dtypes, strict=True))
        loose = [name for name in numeric if kinds[name] != pl.Float64 or self._mark != "."]
        parsed = batch.with_columns(
            *self._numbers(batch, loose),
            date=pl.col("date").str.strip_chars().replace("", None),
        )
        if parsed["date"].has_nulls():
            dated = pl.col("date").is_not_null()
            parsed = parsed.filter(dated | pl.any_horizontal(pl.col(numeric).is_finite()))
            self.refuse(parsed, "date", ~dated, "the date is missing.")
        if "id" not in numeric:
            return parsed
        self.refuse(parsed, "id", finite(pl.col("id")).is_null(), "the stock's number is missing.")
        inexact = (pl.col("id") % 1 != 0) | (pl.col("id").abs() >= 2**53)
        self.refuse(parsed, "id", inexact, "{} is not a whole number of at most 15 digits.")
        return parsed.with_columns(pl.col("id").cast(pl.Int64))

    def _numbers(self, batch: pl.DataFrame, columns: list[str]) -> Iterator[pl.Series]:
        labels = (selectors.categorical() | selectors.enum()).cast(pl.String)
        written = batch.select(columns).with_columns(labels)
        for column, numbers in zip(written, written.cast(pl.Float64, strict=False), strict=True):
            if numbers.null_count() > column.null_count() or self._mark != ".":
                numbers, bad = cells.parse_numbers(column, self._mark, self._codes)
                problem = f"{{!r}} is not a number with the decimal mark '{self._mark}'. "
                problem += "Correct the cell or empty it."
                self.refuse(batch, column.name, pl.lit(bad), problem)
            yield numbers.alias(column.name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except formats.READ_ERRORS as error:
            # Arrow counts rows from the start of a block, which would mislead.
            reason = re.sub(r"Row #\d+: ", "", str(error).splitlines()[0])
            raise GkxError(
                f"{self.name} cannot be read ({reason}). If it is an unfinished or failed "
                "download, get it again."
            ) from error


def finite(numbers: pl.Expr) -> pl.Expr:
    """Null in place of NaN and infinity."""
    return pl.when(numbers.is_finite()).then(numbers)


def normalised(name: str) -> str:
    """A column's name as it is compared."""
    return name.strip().lower()


def _positions(names: list[str], columns: Columns) -> dict[str, int]:
    found = {key: [n for n in spellings if n in names] for key, spellings in columns.items()}
    return {key: names.index(spellings[0]) for key, spellings in found.items() if spellings}
