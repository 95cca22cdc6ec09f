"""A design's rows on the device that trains, and batches cut from them there."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gkx.panel.design import Design

CPU_BLOCK_ROWS = 16_384
GPU_BLOCK_ROWS = 65_536


@dataclass(frozen=True)
class Batch:
    """Equally many rows from each of some months."""

    rows: Tensor  # (months × rows,), their numbers in the design
    ranks: Tensor  # (1, months, rows, P), valid until the next batch is cut
    macro: Tensor  # (months, K)
    dummy: Tensor  # (months, rows)


class Rows:
    """A GPU gets one copy of the design's ranks. The CPU reads them where they are."""

    def __init__(self, design: Design, device: str, dtype: torch.dtype) -> None:
        self.design, self.device, self.dtype = design, device, dtype
        first, stop = design.starts.min(), (design.starts + design.sizes).max()
        with warnings.catch_warnings(action="ignore"):  # the ranks are read-only, and only read
            self._ranks = torch.as_tensor(design.ranks[first:stop], device=device)
        self._starts, self._offsets = (
            self.indices(design.starts - first),
            self.indices(design.offsets),
        )
        self._dummy = self.indices(design.dummy)
        self._macro = torch.tensor(design.macro, dtype=dtype, device=device)
        self._gathered = self._ranks.new_empty(0, self._ranks.shape[1])

    def indices(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self.device)

    def batch(self, months: Tensor, positions: Tensor) -> Batch:
        """The rows at (months, rows) `positions` within these months."""
        stored = (self._starts[months, None] + positions).flatten()
        rows = (self._offsets[months, None] + positions).flatten()
        if len(self._gathered) < len(rows):
            self._gathered = self._ranks.new_empty(len(rows), self._ranks.shape[1])
        ranks = torch.index_select(self._ranks, 0, stored, out=self._gathered[: len(rows)])
        ranks = ranks.view(1, *positions.shape, -1).to(self.dtype)
        return Batch(rows, ranks, self._macro[months], self._dummy[rows].view_as(positions))

    def blocks(self) -> Iterator[tuple[slice, Batch, Tensor]]:
        """All rows in order: their numbers, a batch, and the places in it that are not padding."""
        for rows, months, positions, real in self._blocks:
            yield rows, self.batch(months, positions), real

    @cached_property
    def _blocks(self) -> list[tuple[slice, Tensor, Tensor, Tensor]]:
        # Months are cut into pieces of one length, the last of each padded with repeats, so that
        # a block is a batch however large or small the months are.
        sizes = self.design.sizes
        length = int(np.clip(sizes.mean() // 32 * 8, 16, 128))
        counts = -(-sizes // length)
        months = np.repeat(np.arange(len(sizes)), counts)
        firsts = length * (np.arange(len(months)) - (counts.cumsum() - counts)[months])
        step = (CPU_BLOCK_ROWS if self.device == "cpu" else GPU_BLOCK_ROWS) // length
        blocks, done = [], 0
        for piece in range(0, len(months), step):
            block = slice(piece, piece + step)
            positions, size = firsts[block, None] + np.arange(length), sizes[months[block], None]
            real = np.flatnonzero(positions < size)
            drawn = self.indices(months[block]), self.indices(np.minimum(positions, size - 1))
            blocks.append((slice(done, done + len(real)), *drawn, self.indices(real)))
            done += len(real)
        return blocks
