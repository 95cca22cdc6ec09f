"""Two vector operations for Numba kernels, which LLVM does not derive from plain loops.

They are written in LLVM's portable vector types, and compile to whatever the processor has.
Like the kernels that call them, they check no bounds.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 64
_FUSE = ("contract",)


@intrinsic(prefer_literal=True)
def add_lanes(typing: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """``target.flat[at : at + count] += source.flat[start : start + count]`` in one operation.

    The arrays are contiguous and of one type, and `count` is a constant.
    """
    if not isinstance(count, types.IntegerLiteral) or target.dtype != source.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to, of = (
            builder.gep(_array(context, builder, signature, values, n).data, [values[n + 1]])
            for n in (0, 2)
        )
        add = builder.fadd if isinstance(target.dtype, types.Float) else builder.add
        terms = (_load(builder, pointer, count.literal_value) for pointer in (to, of))
        _store(builder, add(*terms), to)

    return types.void(target, types.intp, source, types.intp, count), generate


@intrinsic
def multiply(typing: Any, out: Any, left: Any, right: Any, ahead: Any) -> Any:
    """``out[:] = left @ right``, for matrices that fit in the cache.

    `left` may have any strides; the rows of the others are contiguous. BLAS would first repack
    the operands, which at these sizes costs as much as the product. Meanwhile the contiguous
    arrays in the tuple `ahead` are fetched into the cache, for the work that comes next.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        c, a, b = (_array(context, builder, signature, values, n) for n in range(3))
        rows, columns = cgutils.unpack_tuple(builder, c.shape)
        whole = rows.type
        fetch = _fetcher(context, builder, ahead, values[3])
        # The largest block of sums that the vector registers hold.
        height, widest = (8, 32) if "+avx512f" in context.codegen().magic_tuple()[2] else (6, 16)
        last, done = builder.sub(rows, whole(1)), whole(0)
        for width in (widest >> n for n in range(widest.bit_length())):
            stop = builder.and_(columns, whole(-width))
            with (
                cgutils.for_range_slice(builder, whole(0), rows, whole(height)) as (top, _),
                cgutils.for_range_slice(builder, done, stop, whole(width)) as (column, _),
            ):
                # A block that overhangs repeats the last row.
                block = [builder.add(top, whole(n)) for n in range(height)]
                block = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in block]
                _multiply_block(builder, c, a, b, block, column, width, fetch)
            done = stop

    return types.void(out, left, right, ahead), generate


def _multiply_block(
    builder: Any, c: Any, a: Any, b: Any, rows: list[Any], column: Any, width: int, fetch: Any
) -> None:
    def entry(array: Any, *index: Any) -> Any:
        steps = map(builder.mul, index, cgutils.unpack_tuple(builder, array.strides))
        start = builder.bitcast(array.data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(start, [builder.add(*steps)]), array.data.type)

    zeros = ir.Constant(ir.VectorType(c.data.type.pointee, width), None)
    first_lane = ir.Constant(ir.VectorType(cgutils.int32_t, width), None)
    sums = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(a.shape, 1)) as loop:
        fetch()
        right = _load(builder, entry(b, loop.index, column), width)
        for row, total in zip(rows, sums, strict=True):
            left = builder.load(entry(a, row, loop.index))
            left = builder.insert_element(zeros, left, cgutils.int32_t(0))
            term = builder.fmul(builder.shuffle_vector(left, zeros, first_lane), right, "", _FUSE)
            builder.store(builder.fadd(builder.load(total), term, "", _FUSE), total)
    for row, total in zip(rows, sums, strict=True):
        _store(builder, builder.load(total), entry(c, row, column))


def _fetcher(context: Any, builder: Any, kinds: Any, values: Any) -> Callable[[], None]:
    """Each time that the code it emits runs, it asks for one more line of each array."""
    pairs = zip(kinds, cgutils.unpack_tuple(builder, values), strict=True)
    arrays = [context.make_array(kind)(context, builder, value) for kind, value in pairs]
    spans = [
        (builder.bitcast(a.data, cgutils.voidptr_t), builder.mul(a.nitems, a.itemsize))
        for a in arrays
    ]
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading, into_level_2, as_data = (cgutils.int32_t(flag) for flag in (0, 2, 1))
    position = cgutils.alloca_once_value(builder, cgutils.intp_t(0))

    def fetch() -> None:
        at = builder.load(position)
        builder.store(builder.add(at, at.type(LINE)), position)
        for start, size in spans:
            line = builder.gep(
                start, [builder.select(builder.icmp_signed("<", at, size), at, size)]
            )
            builder.call(prefetch, [line, for_reading, into_level_2, as_data])

    return fetch


def _array(context: Any, builder: Any, signature: Any, values: Any, position: int) -> Any:
    return context.make_array(signature.args[position])(context, builder, values[position])


def _load(builder: Any, pointer: Any, count: int) -> Any:
    vector = ir.VectorType(pointer.type.pointee, count)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


def _store(builder: Any, vector: Any, pointer: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


def aligned(dtype: type, *shape: int) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector in it straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE, dtype=np.uint8)
    return memory[-memory.ctypes.data % LINE :][:size].view(dtype).reshape(shape)
