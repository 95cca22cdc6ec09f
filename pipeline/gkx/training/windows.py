"""Windows: validate on the years before the test year, and train on the years before those."""

from dataclasses import dataclass

from gkx.errors import GkxError
from gkx.months import month_number, month_text


@dataclass(frozen=True)
class Window:
    """Three ranges of month numbers, in order. `test_year` is the first that it forecasts."""

    test_year: int
    training: range
    validation: range
    test: range

    @property
    def known(self) -> range:
        """The training and validation months, and any between them."""
        return range(self.training.start, self.validation.stop)

    def dates(self) -> dict[str, str]:
        return {
            "training_start": month_text(self.training[0]),
            "training_end": month_text(self.training[-1]),
            "validation_start": month_text(self.validation[0]),
            "validation_end": month_text(self.validation[-1]),
        }


def laid_out(
    start: int,
    first_year: int,
    last_year: int,
    validation_years: int,
    horizon: int = 1,
    training_years: int | None = None,
    refit_years: int = 1,
) -> list[Window]:
    """For every `refit_years`-th test year Y: validate on the years just before Y, and train on
    the `training_years` before those, or from month `start` if that is later.

    Both samples lose their last `horizon` − 1 months, whose targets reach into the next sample.
    """
    overlap = horizon - 1
    lengths = {
        "validate on. Set split.validation_years": validation_years,
        "train on. Set design.training_years": training_years,
    }
    for advice, years in lengths.items():
        if years and overlap >= 12 * years:
            raise GkxError(
                f"horizon={horizon} leaves no month to {advice} to {overlap // 12 + 1} or more."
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
    for year in range(first_year, last_year + 1, refit_years):
        validation, test = month_number(year - validation_years, 1), month_number(year, 1)
        first = max(start, validation - 12 * training_years) if training_years else start
        samples = range(first, validation - overlap), range(validation, test - overlap)
        stop = month_number(min(year + refit_years, last_year + 1), 1)
        windows.append(Window(year, *samples, range(test, stop)))
    return windows
