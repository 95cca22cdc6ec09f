"""How each characteristic moves with the returns of the months around its own.

A characteristic gives its timing away. Last month's return correlates with the return of t − 1 in
its level, and a market cap does so in its change from the month before.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gkx.months import month_text, spans
from gkx.panel.correlations import LEAST_PAIRS, correlation, sums_of_ranks

# The returns of these months after t, then the size of t's return, and the target itself.
OFFSETS = tuple(range(-3, 13))
AGAINST: tuple[int | str, ...] = (*OFFSETS, "size", "target")
MEASURES = ("level", "change")
CAP, PRICE = "the market cap", "the price"
STOCKS = 300  # a month
BATCH_COLUMNS = 400
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Correlations:
    """Attributes
    ----------
    names : the columns: the characteristics in the panel's order, and then `CAP` and `PRICE`
    months : (T,)
    sums : (T, 4, measures, columns, against) each month's `sums_of_ranks`
    """

    names: list[str]
    months: np.ndarray
    sums: np.ndarray

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The rank correlations over all months, 0 where undefined, and their sample sizes."""
        return correlation(self.sums.sum(axis=0, dtype=float))

    def stretches(self, length: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """`pooled` for each run of so many months, with its dates in words."""
        count = len(self.months)
        starts = np.unique([*range(0, count - length, length), count - length])
        ends = [map(month_text, self.months[[start, start + length - 1]]) for start in starts]
        words = [f"from {first} to {last}" if length > 1 else f"in {first}" for first, last in ends]
        sums = np.stack([self.sums[start : start + length].sum(axis=0) for start in starts], 1)
        return words, *correlation(sums)

    def table(self) -> pl.DataFrame:
        """The pooled correlation of each column's level and change with each month's return."""
        values, pairs = self.pooled()
        values = np.where(pairs >= LEAST_PAIRS, values, np.nan)[..., : len(OFFSETS)]
        numbers = pl.DataFrame(np.concatenate(values), [*map(relative, OFFSETS)], orient="row")
        keys = {"characteristic": self.names * 2, "measure": np.repeat(MEASURES, len(self.names))}
        return pl.DataFrame(keys).hstack(numbers.fill_nan(None))

    def evidence(self, values: np.ndarray, measure: int, column: int, against: int) -> str:
        """One of these (measures, columns, against) correlations, in words."""
        words = {"size": "the size of the return of t", "target": "the target"}
        other = AGAINST[against]
        return (
            f"{'the change in ' * bool(measure)}{self.names[column]} has a rank correlation of "
            f"{values[measure, column, against]:z.2f} with "
            + (f"the return of {relative(other)}" if isinstance(other, int) else words[other])
        )


def relative(offset: int) -> str:
    return f"t{offset:+}" if offset else "t"


class Probe:
    """Follows a sample of stocks through the months of `rows`, which are sorted by month.

    The sample is the stocks with the lowest hashes, so it changes little from month to month.
    Each month has `STOCKS` slots, and one more slot at the very end stands for "not sampled".
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        hashes = rows["id"].to_physical().to_numpy().astype(np.uint64) * _MIXER
        self._places: dict[int, np.ndarray] = {}
        chosen, slots = [], []
        for number, (month, span) in enumerate(spans(rows["month"])):
            lowest = hashes[span].argpartition(min(STOCKS, span.stop - span.start) - 1)[:STOCKS]
            self._places[month] = lowest
            chosen.append(span.start + lowest)
            slots.append(number * STOCKS + np.arange(len(lowest)))
        sample = rows["id", "month", "total", "target"][np.concatenate(chosen)]
        filled, size = np.concatenate(slots), len(slots) * STOCKS
        # A stock's months are neighbours among these keys.
        keys = sample.select(pl.col("id").rank("dense").cast(pl.Int64) * 2**16 + pl.col("month"))
        order = keys.to_series().arg_sort().to_numpy()
        ordered, slot = keys.to_series().to_numpy()[order], filled[order]

        def slot_at(offset: int) -> np.ndarray:
            other = np.minimum(np.searchsorted(ordered, ordered + offset), len(ordered) - 1)
            found = np.full(size, -1)
            found[slot] = np.where(ordered[other] == ordered + offset, slot[other], -1)
            return found

        outcomes = np.full((size + 1, 2), np.nan)
        outcomes[filled] = sample["total", "target"].to_numpy()
        total, target = outcomes[:-1].T
        at = {offset: slot_at(offset) for offset in OFFSETS}
        self._against = np.column_stack(
            [*(outcomes[at[o], 0] for o in OFFSETS), abs(total), target]
        )
        self._before = at[-1]
        self._waiting: list[np.ndarray] = []
        self._previous: list[np.ndarray] = []
        self._sums: list[np.ndarray] = []
        self._done = 0

    def places(self, month: int) -> np.ndarray:
        """Which of the month's rows to `add`."""
        return self._places[month]

    def add(self, values: np.ndarray) -> None:
        """Take the next month's (sampled rows, columns) raw values."""
        self._waiting.append(values)
        # Many months at a time, since small operations would hold up the threads that rank.
        if len(self._waiting) * values.shape[1] >= BATCH_COLUMNS:
            self._measure()

    def result(self, characteristics: list[str]) -> Correlations:
        if self._waiting:
            self._measure()
        names = [*characteristics, CAP, PRICE]
        return Correlations(names, np.array(list(self._places)), np.concatenate(self._sums))

    def _measure(self) -> None:
        count, width = len(self._waiting), self._waiting[0].shape[1]
        # The month before these, these, and an empty one for the slot -1.
        held = np.full((count + 2, STOCKS, width), np.nan)
        for number, values in enumerate([*self._previous, *self._waiting], 1 - len(self._previous)):
            held[number, : len(values)] = values
        slots = slice(self._done * STOCKS, (self._done + count) * STOCKS)
        before = np.where(self._before[slots] < 0, -1, self._before[slots] - slots.start + STOCKS)
        now, earlier = held[1:-1], held.reshape(-1, width)[before].reshape(count, STOCKS, width)
        with np.errstate(all="ignore"):
            change = (now - earlier) / (abs(now) + abs(earlier))
        against = self._against[slots].reshape(count, STOCKS, -1)
        sums = sums_of_ranks(np.concatenate([now, change], axis=2), against)
        self._sums.append(sums.reshape(count, 4, len(MEASURES), width, len(AGAINST)))
        self._previous, self._waiting, self._done = self._waiting[-1:], [], self._done + count
