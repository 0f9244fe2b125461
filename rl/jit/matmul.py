"""Matrix products for the compiled backend.

On matrices this small, BLAS spends half its time repacking them. They are multiplied in tiles
that fit the processor's vector registers instead. Over half of a ReLU layer's outputs are 0, so a
tile skips the terms that are 0 in all its rows. That changes no bit of a sum of finite terms.
"""

from typing import Any

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  Loaded now, so that a thread limit reaches it.

from rl.core import Array
from rl.jit import kernel, optional_kernel, shared_kernel
from rl.jit.simd import LANES, SPAN, TILED, VECTORS, add_block, count, sets, tile, transpose_block
from rl.jit.vector import matrix

WIDE = LANES * VECTORS
LARGE = 2**18  # numbers in a matrix, past which BLAS's repacking pays
NARROW = 16  # columns, as of a convolution, for which it never does
FEW_COLUMNS = 4  # as of action values, which would leave most of a vector empty


@kernel
def aligned(n: int) -> Array:
    """Room for floats that starts on a cache line, so that no vector load straddles two."""
    padded = np.empty(n + 16, np.float32)
    skip = -np.int64(padded.ctypes.data) % 64 // 4
    return padded[skip : skip + n]


_whole, _wide, _narrow = tile(4, VECTORS, False), tile(4, VECTORS, True), tile(8, 1, True)
_half = tile(8, VECTORS // 2, True)
_row, _single = tile(1, SPAN // LANES, False), tile(1, 1, True)


@kernel
def _is_long(batch: int, weights: int) -> bool:
    """Whether a product that reads a whole batch across its rows would lose it from the cache."""
    return batch > 64 and weights > 2**15


@kernel
def _is_sparse(terms: Any, n_rows: int) -> bool:
    """Whether rows are best taken singly. That reads more of b for a term, but skips every 0.

    It pays only with AVX2, as a row of wider vectors has too few sums under way at once.
    """
    total = 0
    for row in range(n_rows):
        total += count(terms[row])
    return total <= 36 * n_rows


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
    if not TILED or (large and n > 8 and columns > NARROW):
        _by_blas(a, b, bias, floor, out)
        return
    for k in range(0, max(len(b), 1), SPAN):
        least = floor if k + SPAN >= len(b) else np.float32(-np.inf)
        for i in range(0, n, SPAN):
            every, zeros, terms = sets(a, i, k)
            by_row = n == 1 or (LANES == 8 and columns >= SPAN and _is_sparse(terms, count(every)))
            rest = columns - columns % SPAN if by_row else 0
            for second in range(1 + (zeros != 0)):
                rows = zeros if second else every ^ zeros
                for j in range(0, rest, SPAN):
                    _row(a, b, bias, out, least, i, j, k, rows, terms)
                for j in range(rest, columns, WIDE):
                    if columns - j >= WIDE:
                        _whole(a, b, bias, out, least, i, j, k, rows, terms)
                    elif columns - j <= LANES and n == 1:
                        _single(a, b, bias, out, least, i, j, k, rows, terms)
                    elif columns - j <= LANES:
                        _narrow(a, b, bias, out, least, i, j, k, rows, terms)
                    elif VECTORS > 2 and columns - j <= WIDE // 2:
                        _half(a, b, bias, out, least, i, j, k, rows, terms)
                    else:
                        _wide(a, b, bias, out, least, i, j, k, rows, terms)


@shared_kernel
def _by_columns(a: Array, b: Array, bias: Array, floor: np.float32, out: Array) -> None:
    n, columns = out.shape
    sums = np.empty((columns, n), np.float32)
    for j in range(columns):
        start = bias[j] if len(bias) else np.float32(0)
        for i in range(n):
            sums[j, i] = start
    for k in range(0, len(b), LANES):
        for i in range(0, n, LANES):
            add_block(a, b, sums, i, k)
    for j in range(columns):
        for i in range(n):
            out[i, j] = floor if sums[j, i] < floor else sums[j, i]


@kernel
def linear(a: Array, b: Array, bias: Array, floor: np.float32, out: Array, hidden: bool) -> None:
    """`matmul` for a layer. With few outputs, each lane of a vector takes a row of the batch.

    That skips no zeros, so `a` must be a `hidden` layer's output and not, say, one-hot codes.
    """
    in_blocks = TILED and len(a) % LANES == 0 and len(b) % LANES == 0
    small = len(b) <= 256 and a.size <= 2**14  # a larger `a` is slow to read across its rows
    if hidden and in_blocks and small and out.shape[1] <= FEW_COLUMNS:
        _by_columns(a, b, bias, floor, out)
    else:
        matmul(a, b, bias, floor, out)


@shared_kernel
def transpose(a: Array, out: Array) -> None:
    rows, columns = a.shape
    whole_rows, whole_columns = (rows - rows % LANES) * TILED, columns - columns % LANES
    for i in range(0, whole_rows, LANES):
        for j in range(0, whole_columns, LANES):
            transpose_block(a, out, i, j)
    for i in range(np.uint64(whole_rows), np.uint64(rows)):  # unsigned needs no check for a sign
        for j in range(np.uint64(whole_columns)):
            out[j, i] = a[i, j]
    for j in range(np.uint64(whole_columns), np.uint64(columns)):
        for i in range(np.uint64(rows)):
            out[j, i] = a[i, j]


@kernel
def transposed_matmul(a: Array, b: Array, out: Array) -> None:
    """out = a.T @ b. A few columns are worked out as rows."""
    rows, columns = out.shape
    flips = TILED and columns <= FEW_COLUMNS and rows >= SPAN
    left, right = (b, a) if flips else (a, b)
    product = np.empty((columns, rows), np.float32) if flips else out
    matmul(left.T, right, out[0, :0], np.float32(-np.inf), product)
    if flips:
        transpose(product, out)


@kernel
def matmul_transposed(a: Array, b: Array, out: Array, spare: Array) -> None:
    """out = a @ b.T, which may overwrite `spare`, of b's size."""
    if not TILED or max(a.size, b.size) > LARGE or len(a) < 8 or _is_long(len(a), b.size):
        _by_blas(a, b.T, out[0, :0], np.float32(-np.inf), out)
        return
    flips = a.size + out.size < b.size  # then out.T = b @ a.T moves fewer numbers
    left, right = (b, a) if flips else (a, b)
    turned = matrix(spare, 0, right.shape[1], len(right))
    transpose(right, turned)
    product = matrix(spare, a.size, len(b), len(a)) if flips else out
    matmul(left, turned, out[0, :0], np.float32(-np.inf), product)
    if flips:
        transpose(product, out)
