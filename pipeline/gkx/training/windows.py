"""Expanding windows: train from the start, validate on the years before the test year."""

from dataclasses import dataclass

from gkx.errors import GkxError
from gkx.months import month_number, month_text


@dataclass(frozen=True)
class Window:
    """Three ranges of month numbers, in order."""

    test_year: int
    training: range
    validation: range
    test: range

    def dates(self) -> dict[str, str]:
        return {
            "training_start": month_text(self.training[0]),
            "training_end": month_text(self.training[-1]),
            "validation_start": month_text(self.validation[0]),
            "validation_end": month_text(self.validation[-1]),
        }


def expanding(
    start: int, first_year: int, last_year: int, validation_years: int, horizon: int = 1
) -> list[Window]:
    """For test year Y: train from month `start`, and validate on the years just before Y.

    Both samples lose their last `horizon` − 1 months, whose targets reach into the next sample.
    """
    overlap = horizon - 1
    if overlap >= 12 * validation_years:
        raise GkxError(
            f"horizon={horizon} leaves no month to validate on. Set split.validation_years to "
            f"{overlap // 12 + 1} or more."
        )
    if (first_year - validation_years) * 12 - overlap <= start:
        raise GkxError(
            f"Too few years for the split: testing from {first_year} after {validation_years} "
            f"validation years needs training data before {first_year - validation_years}, but the "
            f"study starts in {month_text(start)}. Set split.first_test_year to "
            f"{(start + overlap) // 12 + 1 + validation_years} or later, or lower "
            "split.validation_years."
        )
    if last_year < first_year:
        raise GkxError(
            f"Too few years for the split: split.first_test_year is {first_year}, but the study "
            f"ends in {last_year}. Set an earlier split.first_test_year."
        )
    windows = []
    for year in range(first_year, last_year + 1):
        validation, test = month_number(year - validation_years, 1), month_number(year, 1)
        samples = range(start, validation - overlap), range(validation, test - overlap)
        windows.append(Window(year, *samples, range(test, test + 12)))
    return windows
