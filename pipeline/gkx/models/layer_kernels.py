"""The CPU kernels of `layer.Layer`. They take one month of one member at a time, in the cache.

A task is a member and one of `PARTS` runs of months. Each has its own sums, so the number of
threads never changes a result. Values per unit are repeated for every row of a month, which turns
short loops over units into one long loop that vectorises.
"""

import numpy as np
from numba import njit, prange

# Numba's cache watches only this file. It is compiled with simd.py b65de413
# and activations.py f08f97ab.
from gkx.models.activations import activate
from gkx.models.simd import add_lanes, multiply

PARTS = 4
LANES = 16


# One signature for every use, since each takes a second to compile.
@njit("void(f4[:, ::1], f4[:, :], f4[:, ::1], UniTuple(f4[:, :, ::1], 3))", cache=True)
def _multiply(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, ahead: tuple[np.ndarray, ...]
) -> None:
    multiply(out, left, right, ahead)


@njit(inline="always")
def _add_row(target: np.ndarray, row: int, source: np.ndarray, other: int, width: int) -> None:
    whole = width - width % LANES
    for u in range(0, whole, LANES):
        add_lanes(target, row * width + u, source, other * width + u, LANES)
    for u in range(whole, width):
        add_lanes(target, row * width + u, source, other * width + u, 1)


@njit(cache=True)
def _assigned(task: int, members: int, months: int) -> tuple[int, int, int, int]:
    """A task's member and part, and where that part's months begin and end."""
    part, member = divmod(task, members)
    return member, part, months * part // PARTS, months * (part + 1) // PARTS


@njit(cache=True)
def _repeated(values: np.ndarray, rows: int) -> np.ndarray:
    result = np.empty(rows * len(values), dtype=np.float32)
    for u in range(len(values)):
        result[u] = values[u]
    done = len(values)
    while done < len(result):
        rest = result[done : 2 * done]
        for e in range(len(rest)):
            rest[e] = result[e]
        done *= 2
    return result


@njit(cache=True)
def _sum_rows(repeated: np.ndarray, out: np.ndarray) -> None:
    rows = len(repeated) // len(out)
    for u in range(len(out)):
        total = 0.0
        for i in range(rows):
            total += repeated[i * len(out) + u]
        out[u] = total


@njit(parallel=True, cache=True)
def forward(
    inputs: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    macro: np.ndarray,
    effects: np.ndarray,
    dummy: np.ndarray,
    floor: float,
    series: np.ndarray,
    out: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `out`, and unless it is empty the (members, PARTS, 2, units) Σout and Σout². With a
    `series`, `slopes` is either empty or gets the activation's derivative."""
    for task in prange(len(out) * PARTS):
        _forward(
            np.int64(task),
            inputs,
            weights,
            bias,
            macro,
            effects,
            dummy,
            floor,
            series,
            out,
            slopes,
            sums,
        )


@njit(cache=True)
def _forward(
    task: int,
    inputs: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    macro: np.ndarray,
    effects: np.ndarray,
    dummy: np.ndarray,
    floor: float,
    series: np.ndarray,
    out: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    members, months, rows, units = out.shape
    m, part, first, stop = _assigned(task, members, months)
    folded = np.empty((stop - first, weights.shape[2]), dtype=np.float32)
    nothing = out[m, :0]
    _multiply(folded, macro[first:stop], weights[m], (nothing, nothing, nothing))
    shift, effect, own = _repeated(bias[m], rows), effects[m], inputs[m % len(inputs)]
    total, squares = np.zeros_like(shift), np.zeros_like(shift)
    for t in range(first, stop):
        ahead = own[t + 1 : t + 2], out[m, t + 1 : t + 2], nothing
        _multiply(out[m, t], own[t], folded[t - first].reshape(-1, units), ahead)
        month = out[m, t].reshape(-1)
        for i in range(dummy.shape[1]):
            _add_row(month, i, effect, dummy[t, i], units)
        for e in range(len(month)):
            value = month[e] + shift[e]
            # In this form NaN stays NaN.
            month[e] = floor if value < floor else value
        if len(series):
            activate(series, month, slopes[m, t].reshape(-1) if len(slopes) else month[:0])
        if len(sums):
            for e in range(len(month)):
                total[e] += month[e]
                squares[e] += month[e] * month[e]
    if len(sums):
        _sum_rows(total, sums[m, part, 0])
        _sum_rows(squares, sums[m, part, 1])


@njit(parallel=True, cache=True)
def backward(
    inputs: np.ndarray,
    transposed: np.ndarray,
    macro: np.ndarray,
    dummy: np.ndarray,
    floor: float,
    out: np.ndarray,
    slopes: np.ndarray,
    by_out: np.ndarray,
    by_sums: np.ndarray,
    by_inputs: np.ndarray,
    by_weights: np.ndarray,
    by_bias: np.ndarray,
    by_effects: np.ndarray,
) -> None:
    """From the gradients by `forward`'s results, fill those by its arguments: for the parameters
    as (PARTS, ...), and for the inputs, unless that array is empty, from `transposed` weights."""
    for task in prange(len(out) * PARTS):
        _backward(
            np.int64(task),
            inputs,
            transposed,
            macro,
            dummy,
            floor,
            out,
            slopes,
            by_out,
            by_sums,
            by_inputs,
            by_weights,
            by_bias,
            by_effects,
        )


@njit(cache=True)
def _backward(
    task: int,
    inputs: np.ndarray,
    transposed: np.ndarray,
    macro: np.ndarray,
    dummy: np.ndarray,
    floor: float,
    out: np.ndarray,
    slopes: np.ndarray,
    by_out: np.ndarray,
    by_sums: np.ndarray,
    by_inputs: np.ndarray,
    by_weights: np.ndarray,
    by_bias: np.ndarray,
    by_effects: np.ndarray,
) -> None:
    members, months, rows, units = out.shape
    m, part, first, stop = _assigned(task, members, months)
    by_folded = np.empty((stop - first, by_weights.shape[3]), dtype=np.float32)
    by_total, by_squares = _repeated(by_sums[m, 0], rows), _repeated(by_sums[m, 1], rows)
    flat, total, by_effect = np.empty_like(by_total), np.zeros_like(by_total), by_effects[part, m]
    month, own, nothing = flat.reshape(rows, units), inputs[m % len(inputs)], out[m, :0]
    for t in range(first, stop):
        values, direct = out[m, t].reshape(-1), by_out[m, t].reshape(-1)
        smooth, slope = len(slopes) > 0, slopes[m, t].reshape(-1) if len(slopes) else values
        for e in range(len(flat)):
            gradient = direct[e] + by_total[e] + by_squares[e] * (values[e] + values[e])
            rectified = gradient if values[e] > floor else np.float32(0)
            flat[e] = gradient * slope[e] if smooth else rectified
            total[e] += flat[e]
        for i in range(dummy.shape[1]):
            _add_row(by_effect, dummy[t, i], flat, i, units)
        then = slice(t + 1, t + 2)
        ahead = own[then], out[m, then], by_out[m, then]
        _multiply(by_folded[t - first].reshape(-1, units), own[t].T, month, ahead)
        if len(by_inputs):
            _multiply(by_inputs[m, t], month, transposed[m], (by_inputs[m, then], nothing, nothing))
    _multiply(by_weights[part, m], macro[first:stop].T, by_folded, (nothing, nothing, nothing))
    _sum_rows(total, by_bias[part, m])
