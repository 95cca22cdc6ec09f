"""The one loader under every reader: named columns of a dated table, as numbers and text."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from polars import selectors

from gkx.errors import GkxError
from gkx.inputs import cells, dates, formats, headings
from gkx.inputs.headings import Columns, normalised
from gkx.inputs.limits import require_within

Source = Path | pl.DataFrame

# Files of the simulated market have this column, so that no result from them passes for real.
STAMP = "simulated"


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
            self._header = headings.find(
                formats.headers(source, skip), required, self.name, setting
            )
            self._mark = self._header.decimal_mark()
            self.least_rows = self._header.rows()
        require_within(self.name, "rows", self.least_rows)
        self.headings = list(map(normalised, self._header.names))
        self.simulated = STAMP in self.headings
        self.advice: dict[str, str] = {}
        self._positions: dict[str, int] = {}
        # Columns that began as text alone, each with the fault to raise if a number follows.
        self._words: dict[int, GkxError] = {}
        self.include({**required, **(optional or {})})

    @property
    def short_name(self) -> str:
        """Without its folders, for what is stored or printed in a report."""
        return Path(self.name).name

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
            if position not in read and name != STAMP
            if not headings.is_index(name, leading=position < first)
        ]

    def include(self, columns: Columns) -> None:
        """Read those of these columns too that the table has."""
        for key, position in headings.positions(self.headings, columns).items():
            if (name := self.headings[position]) and self.headings.count(name) > 1:
                raise GkxError(f"{self.name} has two columns named {name}. Keep one.")
            self._positions[key] = position

    def without_words(self, names: Collection[str], advice: str) -> list[str]:
        """These headings, without those of columns of text, such as a firm's name.

        The first rows decide. Should a number follow, reading stops with `advice`.
        """
        positions = sorted(
            headings.positions(self.headings, {name: [name] for name in names}).values()
        )
        if not positions:
            return []
        with self._reading():
            first = next(self._header.batches(positions, positions), pl.DataFrame())
            for position, column in zip(positions, first, strict=False):
                if column.dtype.is_numeric():
                    continue
                numbers, bad = cells.parse_numbers(column, self._mark)
                if bad.any() and not numbers.is_finite().any():
                    row = bad.arg_true()[0]
                    self._words[position] = GkxError(
                        f"{self.name}, row {self._header.first_row + row}, column "
                        f"{self._header.names[position]}: {str(column[row])!r} is not a number, "
                        f"though later cells are. {advice}"
                    )
        return [self.headings[position] for position in positions if position not in self._words]

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows that are not empty: `row`, and the columns as text or floats.

        A missing number is null, NaN or infinite; `finite` makes it null.
        """
        first, found = self._header.first_row, False
        positions = list(dict.fromkeys(self._positions.values()))
        as_text = {position for key, position in self._positions.items() if key in self._text}
        words = [position for position in self._words if position not in positions]
        places = [positions.index(position) for position in self._positions.values()]
        with self._reading():
            for batch in self._header.batches([*positions, *words], [*set(positions) - as_text]):
                if words or len(positions) < len(places):
                    read = batch.get_columns()
                    for position, column in zip(words, read[len(positions) :], strict=True):
                        if cells.parse_numbers(column.unique(), self._mark)[0].is_finite().any():
                            raise self._words[position]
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
            fix = "If it is an unfinished or failed download, get it again."
            fix = "Save it as UTF-8." if "UTF8" in reason else fix
            raise GkxError(f"{self.name} cannot be read ({reason}). {fix}") from error


def finite(numbers: pl.Expr) -> pl.Expr:
    """Null in place of NaN and infinity."""
    return pl.when(numbers.is_finite()).then(numbers)


def _without(text: pl.Expr, missing: Sequence[str]) -> pl.Expr:
    return pl.when(~text.is_in(missing)).then(text)
