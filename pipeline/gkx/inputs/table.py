"""The one loader under every reader: named columns of a dated table, as numbers and text."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from polars import selectors

from gkx.errors import GkxError
from gkx.inputs import cells, dates, formats
from gkx.inputs.limits import require_within

Source = Path | pl.DataFrame
# Our name for each column, with the names that it has in files, in lower case and best first.
Columns = Mapping[str, Sequence[str]]

# Files of the simulated market have this column, so that no result from them passes for real.
STAMP = "simulated"
# What pandas, R and Polars call a column that was saved without a name.
_NAMELESS = re.compile(r"|unnamed: \d+|\.\.\.\d+|_duplicated_\d+|__index_level_\d+__|level_\d")
_ROW_NUMBERS = ("index", "x", "x.1", "v1")


class Table:
    """A table with a `date` column. Those in `text` are text, and the others numbers.

    A numeric `id` is a whole number. `codes` mean a missing number in their column. A row is left
    out if its date, or its whole line, matches the pattern `skip`; with `skip`, so is a second
    header.

    Attributes
    ----------
    name : how messages refer to the table
    headings : the normalised names of all columns, read or not
    advice : by column, what to do about a cell that is no number
    """

    def __init__(
        self,
        source: Source,
        setting: str,
        required: Columns,
        optional: Columns | None = None,
        codes: Mapping[str, Sequence[str]] | None = None,
        text: Collection[str] = (),
        skip: str | None = None,
    ) -> None:
        self.name = str(source) if isinstance(source, Path) else f"the frame given as {setting}"
        self._codes, self._text, self._skip = codes or {}, {"date", *text}, skip
        with self._reading():
            self._header = self._find_header(source, setting, required)
            self._mark = self._header.decimal_mark()
            self.least_rows = self._header.rows()
        require_within(self.name, "rows", self.least_rows)
        self.headings = list(map(normalised, self._header.names))
        self.simulated = STAMP in self.headings
        self.advice: dict[str, str] = {}
        self._positions: dict[str, int] = {}
        self.include({**required, **(optional or {})})

    @property
    def columns(self) -> list[str]:
        """Our names of the columns that were found."""
        return list(self._positions)

    @property
    def unread(self) -> list[str]:
        """The headings of the other columns, without row numbers and the stamp."""
        read, first = set(self._positions.values()), min(self._positions.values())
        return [
            name
            for position, name in enumerate(self.headings)
            if position not in read and name != STAMP and not _NAMELESS.fullmatch(name)
            if not (position < first and name in _ROW_NUMBERS)
        ]

    def include(self, columns: Columns) -> None:
        """Read those of these columns too that the table has."""
        for key, position in _positions(self.headings, columns).items():
            if (name := self.headings[position]) and self.headings.count(name) > 1:
                raise GkxError(f"{self.name} has two columns named {name}. Keep one.")
            self._positions[key] = position

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows that are not empty: `row`, and the columns as text or floats.

        A missing number is null, NaN or infinite; `finite` makes it null.
        """
        first, found = self._header.first_row, False
        positions = list(dict.fromkeys(self._positions.values()))
        as_text = {position for key, position in self._positions.items() if key in self._text}
        places = [positions.index(position) for position in self._positions.values()]
        with self._reading():
            for batch in self._header.batches(positions, [*set(positions) - as_text]):
                if len(positions) < len(places):
                    read = batch.get_columns()
                    batch = pl.DataFrame([read[p].alias(str(n)) for n, p in enumerate(places)])
                batch.columns = self.columns
                parsed = self._parse(batch.with_row_index("row", first))
                first += len(batch)
                require_within(self.name, "rows", first - self._header.first_row)
                if len(parsed):
                    found = True
                    yield parsed
        if not found:
            raise GkxError(f"{self.name} has a header but no rows.")

    def read(self, unit: dates.Unit = "month") -> pl.DataFrame:
        """All rows, with `unit` in place of `date` and every number finite or null."""
        batches = (batch.with_columns(finite(selectors.float())) for batch in self.batches())
        return self.dated(pl.concat(batches), unit)

    def dated(self, frame: pl.DataFrame, unit: dates.Unit = "month") -> pl.DataFrame:
        """Replace `date` by `unit`. The frame must hold all rows: spelling is judged on them."""
        spellings = frame["date"].unique(maintain_order=True)
        try:
            numbers = dates.parse(spellings.to_list(), unit)
        except dates.DateError as error:
            row = frame.filter(pl.col("date") == error.spelling)["row"][0]
            raise self.fault(row, "date", str(error)) from error
        number = pl.col("date").replace_strict(spellings, numbers, return_dtype=pl.Int32)
        return frame.with_columns(number.alias(unit)).drop("date")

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
            require_within(self.name, "columns", len(header.names))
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
                "right file and no failed download, saved as CSV in UTF-8, Parquet, Stata or Excel."
            )
        raise GkxError(
            f"{self.name} lacks a column: {absent}. It has {', '.join(closest[:12])}"
            f"{', ...' if len(closest) > 12 else ''}. Rename or add the column, or check {setting}."
        )

    def _parse(self, batch: pl.DataFrame) -> pl.DataFrame:
        numeric = [column for column in self._positions if column not in self._text]
        text = [column for column in self._positions if column in self._text]
        batch = batch.with_columns(pl.col(text).cast(pl.String).str.strip_chars())
        if self._skip:
            cell = pl.col(numeric[0]).cast(pl.String).str.strip_chars().str.to_lowercase()
            header = cell == normalised(self.heading(numeric[0]))
            batch = batch.remove(pl.col("date").str.contains(self._skip) | header)
        kinds = dict(zip(batch.columns, batch.dtypes, strict=True))
        parsed = batch.with_columns(
            *self._numbers(batch, [name for name in numeric if kinds[name] != pl.Float64]),
            # NA is a ticker.
            *(_without(pl.col(name), [""] if name == "id" else cells.MISSING) for name in text),
        )
        if parsed["date"].has_nulls():
            dated = pl.col("date").is_not_null()
            parsed = parsed.filter(dated | pl.any_horizontal(False, pl.col(numeric).is_finite()))
            self.refuse(parsed, "date", ~dated, "the date is missing.")
        if "id" in text and parsed["id"].has_nulls():
            self.refuse(parsed, "id", pl.col("id").is_null(), "the stock's id is missing.")
        if "id" not in numeric:
            return parsed
        ids = parsed["id"].to_numpy()
        if not ((abs(ids) < 2**53) & (ids == ids.round())).all():
            inexact = (pl.col("id") % 1 != 0) | (pl.col("id").abs() >= 2**53)
            self.refuse(parsed, "id", finite(pl.col("id")).is_null(), "the stock's id is missing.")
            self.refuse(parsed, "id", inexact, "{} is not a whole number of at most 15 digits.")
        return parsed.with_columns(parsed["id"].cast(pl.Int64))

    def _numbers(self, batch: pl.DataFrame, columns: list[str]) -> Iterator[pl.Series]:
        if not columns:
            return
        words = selectors.categorical() | selectors.enum() | selectors.temporal()
        written = batch.select(columns).with_columns(words.cast(pl.String))
        written = written.with_columns(_without(selectors.string(), cells.MISSING))
        for column, numbers in zip(written, written.cast(pl.Float64, strict=False), strict=True):
            if numbers.null_count() > column.null_count() or self._mark != ".":
                codes = self._codes.get(column.name, ())
                numbers, bad = cells.parse_numbers(column, self._mark, codes)
                problem = f"{{!r}} is not a number with the decimal mark '{self._mark}'. "
                problem += self.advice.get(column.name, "Correct the cell or empty it.")
                self.refuse(batch.with_columns(column), column.name, pl.lit(bad), problem)
            yield numbers.alias(column.name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except formats.READ_ERRORS as error:
            # Arrow counts rows from the start of a block, which would mislead.
            reason = re.sub(r"Row #\d+: ", "", str(error).partition("\n")[0])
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


def _without(text: pl.Expr, missing: Sequence[str]) -> pl.Expr:
    return pl.when(~text.is_in(missing)).then(text)


def _positions(names: list[str], columns: Columns) -> dict[str, int]:
    first = {name: position for position, name in reversed(list(enumerate(names)))}
    found = {key: [n for n in spellings if n in first] for key, spellings in columns.items()}
    return {key: first[spellings[0]] for key, spellings in found.items() if spellings}
