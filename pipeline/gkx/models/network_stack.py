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

# Rows evaluated at once: few enough for a layer's activations to stay in cache.
BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Batch:
    """Equally many rows from each of some months."""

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

    def batch(self, ranks: np.ndarray, macro: np.ndarray, dummy: np.ndarray) -> Batch:
        return Batch(
            self.tensor(ranks), self.tensor(macro), torch.tensor(dummy, device=self.device)
        )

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
        parts = self._unpack(parameters.detach())
        for t, (rows, ranks) in enumerate(design.months()):
            for first in range(0, len(ranks), BLOCK_ROWS):
                block = ranks[first : first + BLOCK_ROWS]
                part = slice(rows.start + first, rows.start + first + len(block))
                batch = self.batch(block[None], design.macro[t, None], design.dummy[part])
                yield part, self._forward(parts, statistics, batch, training=False)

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
            hidden = functional.batch_norm(hidden.relu_(), mean, variance, scale, shift, training)
            if training:
                running[layer].copy_(mean.view(members, width))
                running[depth + layer].copy_(variance.view(members, width))
            # The first layer gives (rows, units); the others give (1, units, rows).
            inputs = (hidden[0] if layer else hidden.T).unflatten(0, (members, width))
            weight = weights[layer + 1].unflatten(1, self.layers[layer + 1]).mT
            hidden = torch.baddbmm(biases[layer + 1][:, :, None], weight, inputs).flatten(0, 1)[
                None
            ]
        return hidden[0]


def _first_layer(weights: Tensor, bias: Tensor, batch: Batch) -> Tensor:
    """Fold each month's macro terms into the weights, W_t = Σ_k x_tk W_k, then multiply once."""
    months, rows, ranks = batch.ranks.shape
    terms = batch.macro.shape[1]
    products, industries = weights.split([terms * ranks, len(weights) - terms * ranks])
    folded = (batch.macro @ products.reshape(terms, -1)).view(months, ranks, -1)
    offsets = functional.embedding(batch.dummy, functional.pad(industries, (0, 0, 0, 1)) + bias)
    return torch.baddbmm(offsets.view(months, rows, -1), batch.ranks, folded).flatten(0, 1)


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
