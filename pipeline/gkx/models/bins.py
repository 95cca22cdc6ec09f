"""The features as trees see them: at most 255 bins each, looked up from the quantised ranks."""

from collections.abc import Iterator
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Binned:
    """Feature f of row i in month t is in bin ``tables[table[t, f], levels[i, column[f]]]``.

    The bin of a product is 127 for exactly 0, and rises with its value. A dummy's is 0 or 1; the
    last column of `levels` holds the row's position among the dummies.
    """

    levels: np.ndarray
    offsets: np.ndarray
    tables: np.ndarray
    table: np.ndarray
    column: np.ndarray

    @classmethod
    def of(cls, design: Design, edges: np.ndarray) -> "Binned":
        (months, terms), ranks = design.macro.shape, design.mask.shape[1]
        dummies = len(design.dummies)
        quantised = levels.quantise(design, spare=1)
        quantised[:, -1] = design.dummy
        values = design.macro.T[:, :, None] * levels.VALUES
        distance = np.stack(
            [np.searchsorted(e, abs(v)) for e, v in zip(edges, values, strict=True)]
        )
        products = (ZERO + np.sign(values) * (1 + distance)).reshape(-1, COUNT)
        tables = np.vstack([products, np.eye(dummies, COUNT), np.full(COUNT, ZERO)])
        table = np.empty((months, design.n_features), dtype=np.uint32)
        own = np.arange(months)[:, None] + months * np.repeat(np.arange(terms), ranks)
        table[:, : design.n_products] = np.where(design.mask.ravel(), own, len(tables) - 1)
        table[:, design.n_products :] = len(products) + np.arange(dummies)
        column = np.append(np.tile(np.arange(ranks), terms), np.full(dummies, ranks))
        return cls(
            quantised, design.offsets, tables.astype(np.uint8), table, column.astype(np.uint32)
        )

    @property
    def n_rows(self) -> int:
        return len(self.levels)

    @property
    def parts(self) -> tuple[np.ndarray, ...]:
        """The fields in order, for kernels."""
        return self.levels, self.offsets, self.tables, self.table, self.column

    def dense(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """The bins of `features`, as (rows, features) bytes for one month at a time."""
        for t in np.flatnonzero(np.diff(self.offsets)):
            month = self.levels[self.offsets[t] : self.offsets[t + 1]]
            yield self.tables.take(
                self.table[t, features] * COUNT + month.take(self.column[features], axis=1)
            )
