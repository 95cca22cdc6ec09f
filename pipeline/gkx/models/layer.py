"""One layer of many networks: the only operation of theirs that touches every row.

`definition` states it in PyTorch, and is what runs on a GPU. On a CPU, where PyTorch would make a
dozen passes through memory for it, the operation has kernels of its own.
"""

from math import inf, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gkx.models import activations, layer_kernels
from gkx.models.layer_kernels import PARTS
from gkx.models.settings import Activation
from gkx.models.simd import aligned


def definition(
    inputs: Tensor,
    weights: Tensor,
    bias: Tensor,
    macro: Tensor,
    dummy: Tensor,
    activation: Activation | None,
) -> Tensor:
    """inputs × Σ_k macro_k·W_k + bias + the row's dummy effect, and then any `activation`.

    Parameters
    ----------
    inputs : (members, months, rows, P), or (1, ...) if all members share them
    weights : (members, K·P + D, units): the K matrices W_k, then the D effects
    bias : (members, units)
    macro : (months, K), whose first column is 1
    dummy : (months, rows), D for a row without an effect; (months, 0) if no row has one

    Returns
    -------
    (members, months, rows, units)
    """
    products, effects = _split(inputs, weights, macro)
    if macro.shape[1] > 1:
        folded = (macro @ products).unflatten(2, (inputs.shape[3], -1))
        out = torch.einsum("mtrp,mtpu->mtru", inputs, folded)
    else:
        # The constant alone needs one product per member, not one per month.
        out = torch.einsum("mtrp,mpu->mtru", inputs, weights[:, : inputs.shape[3]])
    out += bias[:, None, None]
    if dummy.numel():
        # As a product, since an index's gradient is summed in no fixed order on a GPU.
        chosen = dummy[:, :, None] == torch.arange(effects.shape[1], device=dummy.device)
        out += torch.einsum("trd,mdu->mtru", chosen.to(out.dtype), effects)
    if activation in activations.SMOOTH:
        return activations.SMOOTH[activation][0](out)
    return out.relu_() if activation else out


class Layer:
    """`definition`, with each unit's mean and variance over the rows if `moments`.

    The kernels write into arrays that the layer keeps, since fresh pages would cost more than the
    arithmetic. A result therefore holds only until the next call.
    """

    def __init__(self, activation: Activation | None) -> None:
        self.activation, self.series = activation, activations.series(activation)
        self._arrays: dict[str, np.ndarray] = {}

    def __call__(
        self,
        inputs: Tensor,
        weights: Tensor,
        bias: Tensor,
        macro: Tensor,
        dummy: Tensor,
        moments: bool,
    ) -> tuple[Tensor, ...]:
        if not weights.is_cpu or weights.dtype != torch.float32:
            out = definition(inputs, weights, bias, macro, dummy, self.activation)
            return (out, *torch.var_mean(out, (1, 2), correction=0)[::-1]) if moments else (out,)
        out, sums = _Kernels.apply(inputs, weights, bias, macro, dummy, moments, self)
        if not moments:
            return (out,)
        mean, square = (sums / prod(out.shape[1:3])).unbind(1)
        return out, mean.float(), (square - mean * mean).clamp(min=0).float()

    @property
    def floor(self) -> np.float32:
        return np.float32(0 if self.activation == "relu" else -inf)

    def array(self, name: str, *shape: int) -> np.ndarray:
        if name not in self._arrays or self._arrays[name].size < prod(shape):
            self._arrays[name] = aligned(np.float32, prod(shape))
        return self._arrays[name][: prod(shape)].reshape(shape)


def _split(inputs: Tensor, weights: Tensor, macro: Tensor) -> tuple[Tensor, Tensor]:
    """The weights as (members, K, P × units), and the effects followed by a row of zeros."""
    terms, size = macro.shape[1], inputs.shape[3]
    products = weights[:, : terms * size].reshape(len(weights), terms, -1)
    return products, functional.pad(weights[:, terms * size :], (0, 0, 0, 1))


def _plain(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Kernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        inputs, weights, bias, macro, dummy, moments, layer = arguments
        products, effects = _split(inputs, weights, macro)
        members, units = bias.shape
        out = layer.array("out", members, *inputs.shape[1:3], units)
        sums = np.empty((members * moments, PARTS, 2, units))
        arrays = _plain(inputs, products, bias, macro, effects, dummy)
        wanted = bool(layer.series.size) and any(ctx.needs_input_grad)
        slopes = layer.array("slopes", members * wanted, *out.shape[1:])
        layer_kernels.forward(*arrays, layer.floor, layer.series, out, slopes, sums)
        ctx.kept = layer, arrays, out, slopes
        return torch.from_numpy(out), torch.from_numpy(sums.sum(axis=1))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        layer, (inputs, products, bias, macro, effects, dummy), out, slopes = ctx.kept
        (members, units), wanted = bias.shape, ctx.needs_input_grad[0]
        by_out, by_sums = _plain(gradients[0], gradients[1].float())
        if not len(by_sums):
            by_sums = np.zeros((members, 2, units), dtype=np.float32)
        # Only hidden layers pass a gradient on, and their one macro term is the constant.
        transposed = products[: members * wanted, 0].reshape(-1, inputs.shape[3], units).mT.copy()
        by_inputs = layer.array("by inputs", members * wanted, *inputs.shape[1:])
        by_products = layer.array("by products", PARTS, *products.shape)
        by_bias = np.empty((PARTS, *bias.shape))
        by_effects = np.zeros((PARTS, *effects.shape), dtype=np.float32)
        layer_kernels.backward(
            *(inputs, transposed, macro, dummy, layer.floor, out, slopes, by_out, by_sums),
            *(by_inputs, by_products, by_bias, by_effects),
        )
        size = products[0].size // units
        by_weights = layer.array("by weights", members, size + effects.shape[1] - 1, units)
        by_products.reshape(PARTS, members, size, units).sum(axis=0, out=by_weights[:, :size])
        by_effects[:, :, :-1].sum(axis=0, out=by_weights[:, size:])
        return (
            torch.from_numpy(by_inputs) if wanted else None,
            torch.from_numpy(by_weights),
            torch.from_numpy(by_bias.sum(axis=0).astype(np.float32)),
            *[None] * 4,
        )
