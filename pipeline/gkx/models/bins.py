"""The features as trees see them: at most 255 bins each, looked up from the quantised ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gkx.models import levels
from gkx.models.levels import COUNT, ZERO
from gkx.panel.design import Design


def find_edges(design: Design) -> np.ndarray:
    """(K, 126) edges for the magnitudes of each macro term's products, shared by all
    characteristics. They cut the training months × levels into equal parts, so the constant
    term's bins are the levels themselves."""
    macro = np.abs(design.macro[design.sizes > 0]).T
    magnitudes = np.sort((macro[:, :, None] * levels.VALUES[ZERO + 1 :]).reshape(len(macro), -1))
    return magnitudes[:, macro.shape[1] * np.arange(1, ZERO) - 1]


def cutoff(edges: np.ndarray, term: int, threshold: int) -> float:
    """The value below which a product of this macro term has a bin of at most `threshold`."""
    side, distance = (1, threshold - ZERO) if threshold >= ZERO else (-1, ZERO - 1 - threshold)
    # The constant's edges are the middles of levels, and a level ends half a width further out.
    return side * (edges[term, distance - 1] + (term == 0) * 0.5 / ZERO) if distance else 0.0


@dataclass(frozen=True, eq=False)
class Binned:
    """Feature f of row i in month t is in bin ``tables[t, source[0, f], levels[column[f], i]]``.

    The bin of a product is 127 for exactly 0, and rises with its value. A dummy's is 0 or 1; the
    last row of `levels` holds each row's position among the dummies. A month's tables are those
    of the macro `terms`, then of the dummies, then of a masked product and a masked dummy.
    Further rows of `source`, and further tables, describe altered designs.
    """

    levels: np.ndarray
    offsets: np.ndarray
    tables: np.ndarray
    source: np.ndarray
    column: np.ndarray
    terms: int

    @classmethod
    def of(cls, design: Design, edges: np.ndarray, altered: Sequence[Design] = ()) -> "Binned":
        (months, terms), ranks = design.macro.shape, design.mask.shape[1]
        dummies = len(design.dummies)
        quantised = levels.quantise(design, spare=1)
        quantised[-1] = replace(design, use_dummies=True).dummy
        tables = [_table(x, e) for x, e in zip(design.macro.T, edges, strict=True)]
        tables += [*np.eye(dummies, COUNT), np.full(COUNT, ZERO), np.zeros(COUNT)]
        source, masked = [], terms + dummies
        for other in (design, *altered):
            own = np.arange(terms)
            for k in np.flatnonzero((other.macro != design.macro).any(axis=0)):
                own[k] = len(tables)
                tables.append(_table(other.macro[:, k], edges[k]))
            products = np.where(other.mask, own[:, None], masked)
            flags = np.where(other.use_dummies, terms + np.arange(dummies), masked + 1)
            source.append(np.append(products, flags))
        stacked = np.empty((months, len(tables), COUNT), dtype=np.uint8)
        for n, table in enumerate(tables):
            stacked[:, n] = table
        column = np.append(np.tile(np.arange(ranks), terms), np.full(dummies, ranks))
        indices = np.array(source, dtype=np.uint32), column.astype(np.uint32)
        return cls(quantised, design.offsets, stacked, *indices, terms)

    @property
    def n_rows(self) -> int:
        return self.levels.shape[1]

    @property
    def parts(self) -> tuple[np.ndarray, ...]:
        """What the kernels of `descent` need of the rows."""
        return self.levels, self.offsets, self.tables

    def nodes(self, feature: np.ndarray, threshold: np.ndarray, left: np.ndarray) -> np.ndarray:
        """What they need of the nodes: a row of (column, threshold, left, source) for each."""
        columns = [self.column[feature], threshold, left, self.source[0, feature]]
        return np.ascontiguousarray(np.transpose(columns), dtype=np.uint32)

    def dense(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """The bins of `features`, as (rows, features) bytes for one month at a time."""
        for t in np.flatnonzero(np.diff(self.offsets)):
            month = self.levels[:, self.offsets[t] : self.offsets[t + 1]].T
            found = month.take(self.column[features], axis=1)
            yield self.tables[t].take(self.source[0, features] * COUNT + found)


def _table(macro: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin of a macro term's product with each level, as (months, 255)."""
    distance = 1 + np.searchsorted(edges, np.outer(abs(macro), levels.VALUES[ZERO + 1 :]))
    signed = np.hstack([-distance[:, ::-1], np.zeros((len(macro), 1)), distance])
    return ZERO + np.sign(macro)[:, None] * signed
