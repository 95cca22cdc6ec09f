"""Several networks of one shape, evaluated together on the factored design.

A hidden layer is linear, then the activation, then batch normalisation. Member m is row m of two
matrices. Its parameters are the weight matrices (inputs × outputs), then the biases, the
normalisations' scales and their shifts, each layer by layer. Its statistics are the running means,
then variances.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from gkx.models.batches import Batch, Rows
from gkx.models.contract import Fit
from gkx.models.layer import Layer
from gkx.models.settings import Activation
from gkx.panel.design import Design

# PyTorch's defaults for batch normalisation.
MOMENTUM, EPSILON = 0.1, 1e-5
# The most values that a layer puts out at once. On a CPU, more leave the cache and fewer pay
# PyTorch's overhead too often. On a GPU they take 1 GB.
CPU_ACTIVATIONS, GPU_ACTIVATIONS = 6_400_000, 256_000_000


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The layers' kernels have the cores, and PyTorch's idle threads would spin beside theirs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Shape:
    """The layers of a network whose first one has weights only for the `live` features."""

    def __init__(
        self,
        widths: tuple[int, ...],
        live: np.ndarray,
        device: str,
        dtype: torch.dtype,
        activation: Activation = "relu",
    ) -> None:
        self.widths, self.live, self.device, self.dtype = widths, live, device, dtype
        self.layers = list(pairwise((len(live), *widths, 1)))
        self.weight_sizes = [inputs * outputs for inputs, outputs in self.layers]
        self.sizes = [*self.weight_sizes, *widths, 1, *widths, *widths]
        self._operations = [*(Layer(activation) for _ in widths), Layer(None)]
        # 0 for the parameters that have to stay 0, and 1 for the rest.
        self.free = self.tensor(np.append(live.repeat(widths[0]), np.ones(sum(self.sizes[1:]))))

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=self.device)

    def groups(self, members: int, batch: Batch) -> list[slice]:
        """Runs of about equally many members, to evaluate at once."""
        _, months, rows, ranks = batch.ranks.shape
        # Outside the CPU's kernels, every month's folded weights are held too.
        rows = months * (rows if self.device == "cpu" else max(rows, ranks))
        limit = CPU_ACTIVATIONS if self.device == "cpu" else GPU_ACTIVATIONS
        count = min(members, -(-members * rows * max(self.widths) // limit))
        return [slice(members * n // count, members * (n + 1) // count) for n in range(count)]

    def initial(
        self, generator: np.random.Generator, output_scale: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """One member's parameters and statistics: PyTorch's defaults for the live features, and
        those times `output_scale` in the last layer."""
        weights, biases = [], []
        for layer, (inputs, outputs) in enumerate(self.layers):
            used = np.ones(inputs, dtype=bool) if layer else self.live
            bound = max(used.sum(), 1) ** -0.5
            weights.append(np.zeros((inputs, outputs)))
            weights[-1][used] = generator.uniform(-bound, bound, (used.sum(), outputs))
            biases.append(generator.uniform(-bound, bound, outputs))
        weights[-1], biases[-1] = output_scale * weights[-1], output_scale * biases[-1]
        ones, zeros = np.ones(sum(self.widths)), np.zeros(sum(self.widths))
        return np.concatenate([*weights, *biases, ones, zeros], axis=None), np.append(zeros, ones)

    def forward(
        self, parameters: Tensor, statistics: Tensor, batch: Batch, *, training: bool
    ) -> Tensor:
        """The (members, rows) forecasts. Training updates `statistics` in place.

        A normalisation is an affine map of each unit, so it is folded into the next layer's
        weights and bias, and is never applied to the rows.
        """
        depth, parts = len(self.widths), parameters.split(self.sizes, dim=1)
        weights = [w.unflatten(1, size) for w, size in zip(parts, self.layers, strict=False)]
        biases = parts[depth + 1 : 2 * depth + 2]
        scales, shifts = parts[2 * depth + 2 : 3 * depth + 2], parts[3 * depth + 2 :]
        running = statistics.split(self.widths * 2, dim=1)

        hidden, weight, bias = batch.ranks, weights[0], biases[0]
        terms, plain = (batch.macro, batch.dummy), (batch.macro[:, :1], batch.dummy[:, :0])
        for n, layer in enumerate(self._operations[:-1]):
            hidden, *moments = layer(hidden, weight, bias, *(plain if n else terms), training)
            mean, variance = moments or (running[n], running[depth + n])
            if training:
                unbiased = variance.detach() * (len(batch.rows) / (len(batch.rows) - 1))
                running[n].lerp_(mean.detach(), MOMENTUM)
                running[depth + n].lerp_(unbiased, MOMENTUM)
            factor = scales[n] * (variance + EPSILON).rsqrt()
            offset = shifts[n] - factor * mean
            weight = factor[:, :, None] * weights[n + 1]
            bias = biases[n + 1] + (offset[:, :, None] * weights[n + 1]).sum(dim=1)
        return self._operations[-1](hidden, weight, bias, *plain, False)[0].flatten(1)

    def forecasts(
        self, parameters: Tensor, statistics: Tensor, rows: Rows
    ) -> Iterator[tuple[slice, Tensor]]:
        """The (members, rows) forecasts of one block of rows after another."""
        for numbers, batch, real in rows.blocks():
            parts = [
                self.forward(parameters[g], statistics[g], batch, training=False).index_select(
                    1, real
                )
                for g in self.groups(len(parameters), batch)
            ]
            yield numbers, torch.cat(parts)


@dataclass(frozen=True, eq=False)
class NetworkFit(Fit):
    """The mean of an ensemble. It predicts on the CPU, wherever it was trained."""

    kind = "networks"

    widths: np.ndarray
    live: np.ndarray
    parameters: np.ndarray
    statistics: np.ndarray
    activation: Activation = "relu"

    @one_torch_thread()
    def _predict(self, design: Design) -> np.ndarray:
        shape, parameters, statistics = self._stack(design, torch.as_tensor(self.parameters).dtype)
        result = np.empty((design.n_rows, len(parameters)))
        rows = Rows(design, "cpu", shape.dtype)
        for numbers, forecasts in shape.forecasts(parameters, statistics, rows):
            result[numbers] = forecasts.T.numpy()
        return result

    @one_torch_thread()
    def sensitivity(self, design: Design) -> np.ndarray:
        # In float64, since the kernels for float32 pass no gradient back to the ranks.
        shape, parameters, statistics = self._stack(design, torch.float64)
        total = np.zeros(design.mask.shape[1])
        for _, batch, real in Rows(design, "cpu", shape.dtype).blocks():
            ranks = batch.ranks.requires_grad_()
            for member in zip(parameters.split(1), statistics.split(1), strict=True):
                shape.forward(*member, batch, training=False).sum().backward()
            assert ranks.grad is not None
            total += (ranks.grad.flatten(0, 2)[real] / len(parameters)).square().sum(0).numpy()
        return total / design.n_rows

    def _stack(self, design: Design, dtype: torch.dtype) -> tuple[Shape, Tensor, Tensor]:
        """The members' shape, parameters and statistics, without the design's masked features."""
        unmasked = np.append(design.mask, np.ones(len(design.dummies), dtype=bool))
        shape = Shape(
            tuple(self.widths.tolist()), self.live & unmasked, "cpu", dtype, self.activation
        )
        return shape, shape.tensor(self.parameters) * shape.free, shape.tensor(self.statistics)
