"""How each characteristic moves with the returns of the months around its own.

A characteristic gives its timing away. Last month's return correlates with the return of t − 1 in
its level, and a market cap does so in its change from the month before.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gkx.months import spans
from gkx.panel.ranks import rank_month

# The returns of these months after t, then the size of t's return, and the target itself.
OFFSETS = (-3, -2, -1, 0, 1, 2)
AGAINST = (*OFFSETS, "size", "target")
MEASURES = ("level", "change")
STOCKS = 300  # a month
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Correlations:
    """Attributes
    ----------
    months : (T,)
    sums : (T, 4, measures, columns, against) Σxy, Σx², Σy² and the degrees of freedom, over the
        stocks that have both of the ranks x and y
    """

    months: np.ndarray
    sums: np.ndarray

    def pooled(self, span: slice = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
        """The rank correlations over these months, 0 where undefined, and their sample sizes."""
        return correlation(self.sums[span].sum(axis=0, dtype=float))


def correlation(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    xy, xx, yy, freedom = sums
    return xy / np.sqrt(np.maximum(xx * yy, 1e-30)), freedom


class Probe:
    """Follows a sample of stocks through the months of `rows`, which are sorted by month.

    The sample is the stocks with the lowest hashes, so it changes little from month to month.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        hashes = rows["id"].to_physical().to_numpy().astype(np.uint64) * _MIXER
        outcomes = rows.select("total", "target").to_numpy()
        self._places: dict[int, np.ndarray] = {}
        self._samples: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for month, span in spans(rows["month"]):
            lowest = hashes[span].argpartition(min(STOCKS, span.stop - span.start) - 1)[:STOCKS]
            self._places[month] = places = lowest[hashes[span][lowest].argsort()]
            self._samples[month] = hashes[span][places], outcomes[span][places]
        self._last: tuple[int, np.ndarray] | None = None
        self._sums: list[np.ndarray] = []

    def places(self, month: int) -> np.ndarray:
        """Which of the month's rows to `add`."""
        return self._places[month]

    def add(self, month: int, values: np.ndarray) -> None:
        """Take the next month's (sampled rows, columns) raw values."""
        hashes, (total, target) = self._samples[month][0], self._samples[month][1].T
        earlier = np.full_like(values, np.nan)
        if self._last and self._last[0] == month - 1:
            earlier = self._looked_up(hashes, month - 1, self._last[1])
        self._last = month, values
        with np.errstate(all="ignore"):
            change = (values - earlier) / (abs(values) + abs(earlier))
        returns = [
            self._looked_up(hashes, month + offset, self._samples[month + offset][1])[:, 0]
            if month + offset in self._samples
            else np.full(len(hashes), np.nan)
            for offset in OFFSETS
        ]
        both = np.column_stack([values, change, *returns, abs(total), target])
        parts = rank_month(both), np.isfinite(both).astype(np.float32)
        (x, y), (has_x, has_y) = (np.hsplit(part, [-len(AGAINST)]) for part in parts)
        freedom = np.maximum(has_x.T @ has_y - 1, 0)
        sums = np.stack([x.T @ y, (x * x).T @ has_y, has_x.T @ (y * y), freedom])
        self._sums.append(sums.reshape(4, len(MEASURES), -1, len(AGAINST)))

    def result(self) -> Correlations:
        return Correlations(np.array(list(self._samples)), np.stack(self._sums))

    def _looked_up(self, hashes: np.ndarray, month: int, values: np.ndarray) -> np.ndarray:
        """The rows of another month's `values` for these stocks; NaN for those that it lacks."""
        theirs = self._samples[month][0]
        places = np.minimum(np.searchsorted(theirs, hashes), len(theirs) - 1)
        return np.where((theirs[places] == hashes)[:, None], values[places], np.nan)
