"""The smooth activations, and a form of them for the CPU's kernels.

Numba would call exp or erf once per value. Each of these is a constant plus an odd function that
is flat beyond some limit. In t = z/√(z² + 16), that odd part over t and its derivative are short
Chebyshev series in t², which vectorise, and are within 1e-6 of the value and 2e-5 of the slope.
"""

from collections.abc import Callable
from functools import cache
from math import pi
from typing import Any

import numpy as np
import torch
from numba import njit
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.polynomial import chebyshev
from torch import Tensor

from gkx.models.settings import Activation

# The definition of each, and the limit.
SMOOTH: dict[Activation | None, tuple[Callable[[Tensor], Tensor], float]] = {
    "logistic": (torch.sigmoid, 17.0),
    "tanh": (torch.tanh, 9.0),
    "gaussian_cdf": (torch.special.ndtr, 5.7),
    "cosine": (lambda z: (1 + z.clamp(-pi / 2, pi / 2).sin()) / 2, pi / 2),
}
TERMS, SOFTENING = 16, 16


@cache
def series(activation: Activation | None) -> np.ndarray:
    """The coefficients of the value and of the derivative, and then a row that begins with the
    constant, the limit and the factor that takes t² to [0, 2]. For ReLU or none it is empty."""
    if activation not in SMOOTH:
        return np.empty((0, TERMS), dtype=np.float32)
    function, limit = SMOOTH[activation]
    factor, points = 2 * (limit**2 + SOFTENING) / limit**2, chebyshev.chebpts1(TERMS)
    t = np.sqrt((points + 1) / factor)
    z = torch.tensor(t * np.sqrt(SOFTENING / (1 - t**2)))
    constant = float(function(z.new_zeros(())))
    value, slope = torch.autograd.functional.vjp(function, z, torch.ones_like(z))
    fitted = chebyshev.chebfit(
        points, np.transpose([(value.numpy() - constant) / t, slope.numpy()]), TERMS - 1
    )
    return np.array([*fitted.T, np.resize([constant, limit, factor], TERMS)], dtype=np.float32)


@njit(fastmath={"contract"}, error_model="numpy", cache=True)
def activate(series: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
    """Replace the `values` by a smooth activation. `slopes`, unless empty, gets its derivative."""
    constant, limit, factor = series[2, 0], series[2, 1], series[2, 2]
    for e in range(len(values)):
        z = -limit if values[e] < -limit else limit if values[e] > limit else values[e]
        values[e] = z / np.sqrt(z * z + np.float32(SOFTENING))
    terms = to_fixed_tuple(series[1], TERMS)
    for e in range(len(slopes)):
        slopes[e] = _chebyshev(terms, factor * values[e] * values[e])
    terms = to_fixed_tuple(series[0], TERMS)
    for e in range(len(values)):
        values[e] = constant + values[e] * _chebyshev(terms, factor * values[e] * values[e])


@njit(inline="always")
def _chebyshev(c: Any, shifted: Any) -> Any:
    """At `shifted` − 1, by Clenshaw's recurrence. As a loop it would not vectorise."""
    x = shifted - np.float32(1)
    a, b = _four(c[14], c[13], c[12], c[11], x + x, np.float32(0), c[15])
    a, b = _four(c[10], c[9], c[8], c[7], x + x, a, b)
    a, b = _four(c[6], c[5], c[4], c[3], x + x, a, b)
    a = c[2] - a + (x + x) * b
    return c[0] - a + x * (c[1] - b + (x + x) * a)


@njit(inline="always")
def _four(p: Any, q: Any, r: Any, s: Any, twice: Any, a: Any, b: Any) -> tuple[Any, Any]:
    a = p - a + twice * b
    b = q - b + twice * a
    a = r - a + twice * b
    return a, s - b + twice * a
