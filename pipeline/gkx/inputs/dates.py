"""The month or day of each date, in any usual spelling. Nothing ambiguous is guessed."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Literal

from gkx.months import month_number

_NAMES = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
_TIME = re.compile(r"[ t:]\d{1,2}:\d\d.*$")
_YEAR, _SHORT_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_MONTH, _DAY, _NAME = r"(?P<month>\d\d?)", r"(?P<day>\d\d?)", r"(?P<name>[a-z]{3,9})"
_GAP = r"[-/., ]*"
_CERTAIN = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?(\.0+)?",
        rf"{_YEAR}[-/.m]{_MONTH}([-/.]{_DAY})?",
        rf"{_MONTH}[-/.]{_YEAR}",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_SHORT_YEAR}",
        rf"{_NAME}{_GAP}({_DAY},? )?{_SHORT_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}({_GAP}{_DAY})?",
    )
]
_MONTH_FIRST = re.compile(rf"{_MONTH}[-/.]{_DAY}[-/.]{_SHORT_YEAR}")
_DAY_FIRST = re.compile(rf"{_DAY}[-/.]{_MONTH}[-/.]{_SHORT_YEAR}")
_EARLIEST_YEAR, _LATEST_YEAR = 1700, 2999
_EPOCH = date(1970, 1, 1)

Unit = Literal["month", "day"]


class DateError(ValueError):
    def __init__(self, spelling: str, problem: str) -> None:
        super().__init__(f"{spelling!r} {problem}. Write dates as YYYY-MM-DD or YYYYMM.")
        self.spelling = spelling


def parse_months(spellings: Sequence[str]) -> list[int]:
    return parse(spellings, "month")


def parse(spellings: Sequence[str], unit: Unit) -> list[int]:
    """The number of the month, or of the day since 1970, of each distinct date in one column.

    Whether the day or the month comes first is decided for the whole column. A two-digit year is
    the latest such year that is not in the future. A month alone stands for its first day.
    """
    # Only a date that begins with one or two digits and a separator has two readings.
    open_to_doubt = any(re.match(r"\s*\d\d?[-/.]", spelling) for spelling in spellings)
    orders = (_MONTH_FIRST, _DAY_FIRST) if open_to_doubt else (_MONTH_FIRST,)
    readings = [[_parse(spelling, order) for spelling in spellings] for order in orders]
    closest = min(readings, key=lambda reading: reading.count(None))
    if None in closest:
        raise DateError(spellings[closest.index(None)], "is not a date")
    whole = [[day for day in reading if day] for reading in readings if None not in reading]
    months = [[month_number(day.year, day.month) for day in days] for days in whole]
    # In a monthly file the right reading spreads the dates over more months: on 01/02/1990 and
    # 01/03/1990, the day comes first.
    spread = [len(set(reading)) for reading in months]
    if spread[0] == spread[-1] and months[0] != months[-1]:
        example = next(s for s, a, b in zip(spellings, *months, strict=True) if a != b)
        raise DateError(example, "could have the day or the month first")
    best = spread.index(max(spread))
    if spellings and max(whole[best]).year - min(whole[best]).year >= 99:
        for spelling in spellings:
            found = _match(spelling, _MONTH_FIRST)
            if found and len(found["year"]) == 2:
                raise DateError(spelling, "has a two-digit year, in a file that spans a century")
    return months[best] if unit == "month" else [(day - _EPOCH).days for day in whole[best]]


def _match(spelling: str, order: re.Pattern[str]) -> dict[str, str] | None:
    text = _TIME.sub("", spelling.strip().lower())
    matches = (pattern.fullmatch(text) for pattern in (*_CERTAIN, order))
    return next((match.groupdict() for match in matches if match), None)


def _parse(spelling: str, order: re.Pattern[str]) -> date | None:
    found = _match(spelling, order)
    if not found:
        return None
    if "name" in found:
        month = next((n for n, name in enumerate(_NAMES, 1) if name.startswith(found["name"])), 0)
    else:
        month = int(found["month"])
    year = int(found["year"])
    if len(found["year"]) == 2:
        year = date.today().year - (date.today().year - year) % 100
    try:
        day = date(year, month, int(found.get("day") or 1))
    except ValueError:
        return None
    return day if _EARLIEST_YEAR <= year <= _LATEST_YEAR else None
