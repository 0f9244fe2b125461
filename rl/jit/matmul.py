"""Matrix products for the compiled backend.

On matrices this small, BLAS spends half its time repacking them. They are multiplied in tiles
that fit the processor's vector registers instead.
"""

from typing import Any

import numba
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  Loaded now, so that a thread limit reaches it.
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from rl.core import Array
from rl.jit import kernel, optional_kernel, shared_kernel
from rl.jit.vector import matrix

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
TILED = "+avx2" in _FEATURES and not numba.config.DISABLE_JIT  # others lack masked loads
LANES, VECTORS = (16, 4) if "+avx512f" in _FEATURES else (8, 2)
WIDE = LANES * VECTORS
LARGE = 2**18  # numbers in a matrix, past which BLAS's repacking pays


@kernel
def aligned(n: int) -> Array:
    """Room for floats that starts on a cache line, so that no vector load straddles two."""
    padded = np.empty(n + 16, np.float32)
    skip = -np.int64(padded.ctypes.data) % 64 // 4
    return padded[skip : skip + n]


def _tile(n_rows: int, n_vectors: int, masked: bool) -> Any:
    """Code for the part of `matmul`'s result that starts at out[i, j]."""

    @intrinsic
    def tile(_: Any, a: Any, b: Any, bias: Any, floor: Any, out: Any, i: Any, j: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            _Tile(context, builder, signature, args, masked).emit(n_rows, n_vectors)

        return types.void(a, b, bias, floor, out, types.intp, types.intp), emit

    return tile


class _Tile:
    A, B, BIAS, FLOOR, OUT, ROW, COLUMN = range(7)

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any, masked: bool) -> None:
        self.context, self.builder, self.args, self.masked = context, builder, args, masked
        self.kinds, self.vector = signature.args, ir.VectorType(ir.FloatType(), LANES)
        arrays = self.A, self.B, self.BIAS, self.OUT
        self.arrays = {
            n: context.make_array(self.kinds[n])(context, builder, args[n]) for n in arrays
        }

    def emit(self, n_rows: int, n_vectors: int) -> None:
        builder, i, j = self.builder, self.args[self.ROW], self.args[self.COLUMN]
        rows = [builder.add(i, i.type(r)) for r in range(n_rows)]
        columns = [builder.add(j, j.type(LANES * v)) for v in range(n_vectors)]
        biases = [self.load(self.BIAS, [x], self.mask(self.BIAS, x)) for x in columns]
        masks = [self.mask(self.OUT, x) if self.masked else None for x in columns]
        sums = [[cgutils.alloca_once_value(builder, bias) for bias in biases] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(self.arrays[self.B].shape, 0)) as k:
            rights = [self.load(self.B, [k.index, x], mask) for x, mask in zip(columns, masks)]
            for row, totals in zip(rows, sums):
                left = self.spread(builder.load(self.pointer(self.A, [row, k.index])))
                for right, total in zip(rights, totals):
                    product = builder.fmul(left, right, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), product, flags=["contract"]), total
                    )
        floor = self.spread(self.args[self.FLOOR])
        for row, totals in zip(rows, sums):
            for column, mask, total in zip(columns, masks, totals):
                value = builder.load(total)
                value = builder.select(builder.fcmp_ordered("<", value, floor), floor, value)
                self.store(value, [row, column], mask)

    def pointer(self, n: int, index: list[Any], vector: bool = False) -> Any:
        item = cgutils.get_item_pointer(
            self.context, self.builder, self.kinds[n], self.arrays[n], index
        )
        return self.builder.bitcast(item, self.vector.as_pointer()) if vector else item

    def spread(self, value: Any) -> Any:
        first = self.builder.insert_element(
            ir.VectorType(value.type, LANES)(None), value, cgutils.int32_t(0)
        )
        return self.builder.shuffle_vector(
            first, first, ir.VectorType(cgutils.int32_t, LANES)(None)
        )

    def mask(self, n: int, column: Any) -> Any:
        """Which lanes from this column on lie within an array."""
        size = self.builder.extract_value(self.arrays[n].shape, self.kinds[n].ndim - 1)
        left = self.builder.trunc(self.builder.sub(size, column), cgutils.int32_t)
        lanes = ir.VectorType(cgutils.int32_t, LANES)(list(range(LANES)))
        return self.builder.icmp_signed("<", lanes, self.spread(left))

    def load(self, n: int, index: list[Any], mask: Any) -> Any:
        pointer = self.pointer(n, index, vector=True)
        if mask is None:
            return self.builder.load(pointer, align=4)
        return self.call("load", self.vector, pointer, cgutils.int32_t(4), mask, self.vector(None))

    def store(self, value: Any, index: list[Any], mask: Any) -> None:
        pointer = self.pointer(self.OUT, index, vector=True)
        if mask is None:
            self.builder.store(value, pointer, align=4)
        else:
            self.call("store", ir.VoidType(), value, pointer, cgutils.int32_t(4), mask)

    def call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        name = f"llvm.masked.{name}.v{LANES}f32.p0"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )


_whole, _wide, _narrow = _tile(4, VECTORS, False), _tile(4, VECTORS, True), _tile(8, 1, True)
_half, _row = _tile(8, VECTORS // 2, True), _tile(1, VECTORS, True)


@kernel
def _is_long(batch: int, weights: int) -> bool:
    """Whether a product that reads a whole batch across its rows would lose it from the cache."""
    return batch > 64 and weights > 2**15


@optional_kernel
def _by_blas(a: Array, b: Array, bias: Array, floor: np.float32, out: Array) -> None:
    np.dot(a, b, out)
    for i in range(len(out) if len(bias) or floor > -np.inf else 0):
        for j in range(out.shape[1]):
            value = out[i, j] + bias[j] if len(bias) else out[i, j]
            out[i, j] = floor if value < floor else value  # lets NaN through


@shared_kernel
def matmul(a: Array, b: Array, bias: Array, floor: np.float32, out: Array) -> None:
    """out = max(a @ b + bias, floor), in float32. The bias may be empty, and `a` transposed."""
    n, columns = out.shape
    large = max(a.size, b.size) > LARGE or (a.strides[1] > 4 and _is_long(len(b), out.size))
    if not TILED or (large and n > 8 and columns > LANES):
        _by_blas(a, b, bias, floor, out)
        return
    for j in range(0, columns, WIDE):
        i = 0
        while i + 8 <= n and columns - j <= LANES:
            _narrow(a, b, bias, floor, out, i, j)
            i += 8
        while VECTORS > 2 and i + 8 <= n and columns - j <= WIDE // 2:
            _half(a, b, bias, floor, out, i, j)
            i += 8
        while i + 4 <= n:
            if columns - j >= WIDE:
                _whole(a, b, bias, floor, out, i, j)
            else:
                _wide(a, b, bias, floor, out, i, j)
            i += 4
        for rest in range(i, n):
            _row(a, b, bias, floor, out, rest, j)


@intrinsic
def _transpose_block(_: Any, a: Any, out: Any, i: Any, j: Any) -> Any:
    """Of LANES rows and columns from a[i, j] on, by interleaving its halves again and again."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(n: int, first: Any, k: int, column: Any) -> Any:
            array = context.make_array(signature.args[n])(context, builder, args[n])
            index = [builder.add(first, first.type(k)), column]
            item = cgutils.get_item_pointer(context, builder, signature.args[n], array, index)
            return builder.bitcast(item, ir.VectorType(ir.FloatType(), LANES).as_pointer())

        half, order = LANES // 2, ir.VectorType(cgutils.int32_t, LANES)
        zips = [order([x + k // 2 + k % 2 * LANES for k in range(LANES)]) for x in (0, half)]
        rows = [builder.load(row(0, args[2], k, args[3]), align=4) for k in range(LANES)]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(*pair, x) for pair in zip(rows, rows[half:]) for x in zips
            ]
        for k, values in enumerate(rows):
            builder.store(values, row(1, args[3], k, args[2]), align=4)

    return types.void(a, out, types.intp, types.intp), emit


@shared_kernel
def transpose(a: Array, out: Array) -> None:
    rows, columns = a.shape
    whole_rows, whole_columns = (rows - rows % LANES) * TILED, columns - columns % LANES
    for i in range(0, whole_rows, LANES):
        for j in range(0, whole_columns, LANES):
            _transpose_block(a, out, i, j)
    for i in range(rows):
        for j in range(whole_columns if i < whole_rows else 0, columns):
            out[j, i] = a[i, j]


@kernel
def matmul_transposed(a: Array, b: Array, out: Array) -> None:
    """out = a @ b.T"""
    if not TILED or max(a.size, b.size) > LARGE or len(a) < 8 or _is_long(len(a), b.size):
        _by_blas(a, b.T, out[0, :0], np.float32(-np.inf), out)
        return
    flips = a.size + out.size < b.size  # then out.T = b @ a.T moves fewer numbers
    left, right = (b, a) if flips else (a, b)
    turned = matrix(aligned(right.size), 0, right.shape[1], len(right))
    transpose(right, turned)
    product = matrix(aligned(out.size), 0, len(b), len(a)) if flips else out
    matmul(left, turned, out[0, :0], np.float32(-np.inf), product)
    if flips:
        transpose(product, out)
