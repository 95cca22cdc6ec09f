"""The factored design: (1, macro) ⊗ characteristics and industry dummies, never multiplied out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit, prange

NO_INDUSTRY = -1


def read_only(array: np.ndarray) -> np.ndarray:
    """A view, not a copy."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class Design:
    """The features of some rows, grouped by month.

    With K macro terms (the constant included) and P characteristics, feature k·P + j of a row in
    month t is ``macro[t, k] * rank[j]``, and feature K·P + d is 1 if the row's industry is
    ``dummies[d]``. Rows are numbered from 0, month after month.

    Attributes
    ----------
    ranks : (any, P) float32
        Ranks in [−1, 1]. Usually the whole panel's, memory-mapped.
    starts : (months,)
        Where each month's rows begin in `ranks`.
    offsets : (months + 1,)
        Month t holds rows ``offsets[t]`` to ``offsets[t + 1]`` of this design.
    macro : (months, K)
        The first column is 1.
    industry : (rows,)
        Raw industry codes, or `NO_INDUSTRY`.
    dummies : (D,)
        The codes that have a dummy, ascending. Any other code sets none.
    mask : (K, P) bool
        A feature is 0 where this is false.
    use_dummies : bool
        Every dummy is 0 if this is false.
    """

    ranks: np.ndarray
    starts: np.ndarray
    offsets: np.ndarray
    macro: np.ndarray
    industry: np.ndarray
    dummies: np.ndarray
    mask: np.ndarray
    use_dummies: bool = True

    def __post_init__(self) -> None:
        # Numba compiles once per array type, and a mapped file is read-only.
        object.__setattr__(self, "ranks", read_only(self.ranks))

    @classmethod
    def of(cls, ranks: np.ndarray, macro: np.ndarray) -> "Design":
        """From (months, rows, P) ranks and (months, K) macro terms, without industries."""
        months, rows, width = ranks.shape
        offsets, mask = rows * np.arange(months + 1), np.ones((macro.shape[1], width), dtype=bool)
        industry = np.full(offsets[-1], NO_INDUSTRY, dtype=np.int16)
        stored = ranks.reshape(-1, width)
        return cls(stored, offsets[:-1], offsets, macro, industry, industry[:0], mask)

    @property
    def n_rows(self) -> int:
        return int(self.offsets[-1])

    @property
    def n_products(self) -> int:
        return self.mask.size

    @property
    def n_features(self) -> int:
        return self.n_products + len(self.dummies)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def dummy(self) -> np.ndarray:
        """Each row's position in `dummies`, or D if the row sets no dummy."""
        codes = max(self.industry.max(initial=0), self.dummies.max(initial=0))
        # One spare slot at the end, which NO_INDUSTRY reaches.
        position = np.full(int(codes) + 2, len(self.dummies), dtype=np.int32)
        if self.use_dummies:
            position[self.dummies] = np.arange(len(self.dummies))
        return position[self.industry]

    def months(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Each month's row numbers and ranks."""
        for start, first, stop in zip(self.starts, self.offsets, self.offsets[1:], strict=False):
            yield slice(first, stop), self.ranks[start : start + stop - first]

    def take(self, rows: np.ndarray) -> "Design":
        """A copy of some rows, given in ascending order. Every month stays, even if empty."""
        offsets = np.searchsorted(rows, self.offsets)
        stored = rows + np.repeat(self.starts - self.offsets[:-1], np.diff(offsets))
        return replace(
            self,
            ranks=self.ranks[stored],
            starts=offsets[:-1],
            offsets=offsets,
            industry=self.industry[rows],
        )

    def blocks(self, size: int) -> Iterator[tuple[slice, "Design"]]:
        """Consecutive runs of at most `size` rows, with their row numbers. Nothing is copied."""
        for first in range(0, self.n_rows, size):
            stop = min(first + size, self.n_rows)
            low = np.searchsorted(self.offsets, first, side="right") - 1
            high = np.searchsorted(self.offsets, stop, side="left")
            offsets = np.clip(self.offsets[low : high + 1], first, stop)
            yield (
                slice(first, stop),
                replace(
                    self,
                    starts=self.starts[low:high] + offsets[:-1] - self.offsets[low:high],
                    offsets=offsets - first,
                    macro=self.macro[low:high],
                    industry=self.industry[first:stop],
                ),
            )

    def differs_from(self, other: "Design") -> np.ndarray:
        """Which features another mask, macro terms or `use_dummies` change, as booleans."""
        moved = (self.macro != other.macro).any(axis=0)[:, None] & self.mask
        dummies = np.full(len(self.dummies), self.use_dummies != other.use_dummies)
        return np.append(moved | (self.mask != other.mask), dummies)

    def dense(self) -> np.ndarray:
        """The (rows, features) matrix in float64. Meant for one of `blocks`, not for a panel."""
        return self.columns(np.arange(self.n_features))

    def columns(self, features: Sequence[int] | np.ndarray) -> np.ndarray:
        """Some columns of that matrix. Feature j < P is the rank of characteristic j."""
        wanted = np.arange(self.n_features)[np.asarray(features, dtype=int)]
        dummy = wanted - self.n_products  # negative for a product
        terms, ranks = np.divmod(np.where(dummy < 0, wanted, 0), self.mask.shape[1])
        factors = np.ascontiguousarray(self.macro[:, terms] * self.mask[terms, ranks])
        matrix = np.empty((self.n_rows, len(wanted)))
        _fill(self.ranks, self.starts, self.offsets, factors, ranks, self.dummy, dummy, matrix)
        return matrix

    def fold(self, coefficients: np.ndarray) -> np.ndarray:
        """Θᵀx_t: what (M, features) coefficients put on each rank, as (months, M, P)."""
        products = coefficients[:, : self.n_products].reshape(-1, *self.mask.shape) * self.mask
        return np.tensordot(self.macro, products, axes=(1, 1))

    def product(self, coefficients: np.ndarray) -> np.ndarray:
        """Zθ for each row θ of (M, features) coefficients, as (rows, M)."""
        result = self.dummy_product(coefficients[:, self.n_products :].T)
        _add_product(self.ranks, self.starts, self.offsets, self.fold(coefficients), result)
        return result

    def transposed_product(self, values: np.ndarray) -> np.ndarray:
        """Zᵀv for one value per row, as (features,)."""
        monthly = _monthly_sums(self.ranks, self.starts, self.offsets, values)
        products = (self.macro.T @ monthly) * self.mask
        return np.concatenate([products.ravel(), self.dummy_sums(values)])

    def dummy_product(self, effects: np.ndarray) -> np.ndarray:
        """Each row's entry of the (D, ...) industry effects; 0 where it sets no dummy."""
        return np.concatenate([effects, np.zeros((1, *effects.shape[1:]))]).take(self.dummy, axis=0)

    def dummy_sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of the values within each dummy's industry, as (D,)."""
        return np.bincount(self.dummy, values, len(self.dummies) + 1)[:-1]


@njit(cache=True)  # one thread, since the caller's own library will want the cores next
def _fill(
    ranks: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    factors: np.ndarray,
    columns: np.ndarray,
    industry: np.ndarray,
    dummies: np.ndarray,
    out: np.ndarray,
) -> None:
    for t in range(len(starts)):
        for i in range(offsets[t], offsets[t + 1]):
            row = ranks[starts[t] + i - offsets[t]]
            for f in range(len(columns)):
                if dummies[f] < 0:
                    out[i, f] = factors[t, f] * row[columns[f]]
                else:
                    out[i, f] = industry[i] == dummies[f]


# Kernels keep one result per month, so the number of threads never changes a sum.


@njit(parallel=True, fastmath=True, cache=True)
def _add_product(
    ranks: np.ndarray, starts: np.ndarray, offsets: np.ndarray, folded: np.ndarray, out: np.ndarray
) -> None:
    for t in prange(len(starts)):
        for i in range(offsets[t + 1] - offsets[t]):
            row = ranks[starts[t] + i]
            for m in range(folded.shape[1]):
                total = 0.0
                for j in range(len(row)):
                    total += row[j] * folded[t, m, j]
                out[offsets[t] + i, m] += total


@njit(parallel=True, fastmath=True, cache=True)
def _monthly_sums(
    ranks: np.ndarray, starts: np.ndarray, offsets: np.ndarray, values: np.ndarray
) -> np.ndarray:
    sums = np.zeros((len(starts), ranks.shape[1]))
    for t in prange(len(starts)):
        for i in range(offsets[t + 1] - offsets[t]):
            row, value = ranks[starts[t] + i], values[offsets[t] + i]
            for j in range(len(row)):
                sums[t, j] += row[j] * value
    return sums
