"""Several networks of one shape, evaluated together on the factored design.

A hidden layer is linear, then ReLU, then batch normalisation. Member m is row m of two matrices.
Its parameters are the weight matrices (inputs × outputs), then the biases, the normalisations'
scales and their shifts, each layer by layer. Its statistics are the running means, then variances.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gkx.models.contract import Fit
from gkx.panel.design import Design

BLOCK_ROWS = 8192
# The most values that a layer puts out at once. More would leave the cache, and the allocator would
# hand each tensor fresh pages.
CPU_ACTIVATIONS = 1_000_000


@dataclass(frozen=True)
class Batch:
    """Equally many rows from each of some months."""

    rows: np.ndarray  # (months × rows,), their numbers in the design
    ranks: Tensor  # (months, rows, P)
    macro: Tensor  # (months, K)
    dummy: Tensor  # (months × rows,)


class Shape:
    """The layers of a network whose first one sees only the `live` features."""

    def __init__(
        self, widths: tuple[int, ...], live: np.ndarray, device: str, dtype: torch.dtype
    ) -> None:
        self.widths, self.device, self.dtype = widths, device, dtype
        self.live = self.tensor(live)
        self.layers = list(pairwise((len(live), *widths, 1)))
        self.weight_sizes = [inputs * outputs for inputs, outputs in self.layers]
        self.sizes = [*self.weight_sizes, *widths, 1, *widths, *widths]

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=self.device)

    def batch(self, design: Design, months: np.ndarray, positions: np.ndarray) -> Batch:
        """The rows at (months, rows) `positions` within these months."""
        ranks = design.ranks.take(design.starts[months, None] + positions, axis=0)
        rows = (design.offsets[months, None] + positions).ravel()
        return Batch(
            rows,
            torch.as_tensor(ranks, dtype=self.dtype, device=self.device),
            self.tensor(design.macro[months]),
            torch.as_tensor(design.dummy[rows], dtype=torch.int64, device=self.device),
        )

    def groups(self, members: int, rows: int) -> list[slice]:
        """Runs of members to evaluate at once: all on a GPU, and on a CPU what stays in cache."""
        size = max(1, CPU_ACTIVATIONS // (rows * max(self.widths)))
        size = size if self.device == "cpu" else members
        return [slice(first, first + size) for first in range(0, members, size)]

    def initial(self, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One member's parameters and statistics: PyTorch's defaults for the live features."""
        live = self.live.cpu().numpy() > 0
        weights, biases = [], []
        for layer, (inputs, outputs) in enumerate(self.layers):
            used = np.ones(inputs, dtype=bool) if layer else live
            bound = max(used.sum(), 1) ** -0.5
            weights.append(np.zeros((inputs, outputs)))
            weights[-1][used] = generator.uniform(-bound, bound, (used.sum(), outputs))
            biases.append(generator.uniform(-bound, bound, outputs))
        ones, zeros = np.ones(sum(self.widths)), np.zeros(sum(self.widths))
        return np.concatenate([*weights, *biases, ones, zeros], axis=None), np.append(zeros, ones)

    def forward(
        self, parameters: Tensor, statistics: Tensor, batch: Batch, *, training: bool
    ) -> Tensor:
        """The (members, rows) forecasts. Training updates `statistics` in place."""
        return self._forward(self._unpack(parameters), statistics, batch, training)

    def forecasts(
        self, parameters: Tensor, statistics: Tensor, design: Design
    ) -> Iterator[tuple[slice, Tensor]]:
        """The (members, rows) forecasts of one block of rows after another."""
        sizes, groups = design.sizes, self.groups(len(parameters), BLOCK_ROWS)
        unpacked = [(self._unpack(parameters[g].detach()), statistics[g]) for g in groups]
        # Months are cut into pieces of one length, the last of each padded with repeats, so that
        # a block is a batch however large or small the months are.
        length = int(np.clip(sizes.mean() // 4, 16, 256))
        counts = -(-sizes // length)
        months = np.repeat(np.arange(len(sizes)), counts)
        firsts = length * (np.arange(len(months)) - (counts.cumsum() - counts)[months])
        for piece in range(0, len(months), BLOCK_ROWS // length):
            block = slice(piece, piece + BLOCK_ROWS // length)
            positions, size = firsts[block, None] + np.arange(length), sizes[months[block], None]
            batch = self.batch(design, months[block], np.minimum(positions, size - 1))
            forecasts = torch.cat([self._forward(*group, batch, False) for group in unpacked])
            real = torch.as_tensor(np.flatnonzero(positions < size), device=self.device)
            yield slice(batch.rows[0], batch.rows[-1] + 1), forecasts[:, real]

    def _unpack(self, parameters: Tensor) -> list[Tensor]:
        """Each layer's parameters; the first weights as (features, members × width)."""
        first, *rest = parameters.split(self.sizes, dim=1)
        first = first.unflatten(1, self.layers[0]).transpose(0, 1).flatten(1)
        return [first * self.live[:, None], *rest]

    def _forward(
        self, parts: list[Tensor], statistics: Tensor, batch: Batch, training: bool
    ) -> Tensor:
        depth, members = len(self.widths), len(statistics)
        weights, biases = parts[: depth + 1], parts[depth + 1 : 2 * depth + 2]
        scales, shifts = parts[2 * depth + 2 : 3 * depth + 2], parts[3 * depth + 2 :]
        running = statistics.split(self.widths * 2, dim=1)

        hidden = _first_layer(weights[0], biases[0].flatten(), batch)
        for layer, width in enumerate(self.widths):
            mean, variance = (running[n].flatten().clone() for n in (layer, depth + layer))
            scale, shift = scales[layer].flatten(), shifts[layer].flatten()
            active = hidden.relu().view(1, members * width, -1)
            hidden = functional.batch_norm(active, mean, variance, scale, shift, training)
            if training:
                running[layer].copy_(mean.view(members, width))
                running[depth + layer].copy_(variance.view(members, width))
            weight = weights[layer + 1].unflatten(1, self.layers[layer + 1]).mT
            inputs = hidden.view(members, width, -1)
            hidden = torch.baddbmm(biases[layer + 1][:, :, None], weight, inputs)
        return hidden[:, 0]


def _first_layer(weights: Tensor, bias: Tensor, batch: Batch) -> Tensor:
    """Fold each month's macro terms into the weights, W_t = Σ_k x_tk W_k, then multiply once.

    The result is (units, rows). Later layers keep that layout, which spares them any transposing.
    """
    (months, _, ranks), terms = batch.ranks.shape, batch.macro.shape[1]
    products, industries = weights.split([terms * ranks, len(weights) - terms * ranks])
    folded = (batch.macro @ products.reshape(terms, -1)).view(months, ranks, -1)
    hidden = torch.bmm(folded.mT, batch.ranks.mT).transpose(0, 1).flatten(1)
    # A last row, for those that set no dummy, lets the bias ride along.
    effects = functional.pad(industries, (0, 0, 0, 1)) + bias
    dummies = hidden.new_zeros(len(effects), hidden.shape[1]).scatter_(0, batch.dummy[None], 1.0)
    return hidden.addmm_(effects.T, dummies)


@dataclass(frozen=True, eq=False)
class NetworkFit(Fit):
    """The mean of an ensemble. It predicts on the CPU, wherever it was trained."""

    kind = "networks"

    widths: np.ndarray
    live: np.ndarray
    parameters: np.ndarray
    statistics: np.ndarray

    def _predict(self, design: Design) -> np.ndarray:
        unmasked = np.append(design.mask, np.ones(len(design.dummies), dtype=bool))
        parameters, statistics = torch.tensor(self.parameters), torch.tensor(self.statistics)
        shape = Shape(tuple(self.widths.tolist()), self.live & unmasked, "cpu", parameters.dtype)
        result = np.empty((design.n_rows, len(parameters)))
        for rows, forecasts in shape.forecasts(parameters, statistics, design):
            result[rows] = forecasts.T.numpy()
        return result
