"""Matrix products for the fused MLP.

On matrices this small, BLAS spends half its time repacking them. Shapes that divide into tiles
are multiplied in registers instead, and the rest go to BLAS.
"""

from typing import Any

import numba
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  Loaded now, so that a thread limit reaches it.
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from rl.core import Array
from rl.jit import kernel

ROWS, LANES = 4, 16
TILED = not numba.config.DISABLE_JIT


def aligned(n: int) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    padded = np.zeros(n + LANES, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][:n]


@intrinsic
def _tile(_: Any, a: Any, b: Any, out: Any, i: Any, j: Any) -> Any:
    """out[i : i + ROWS, j : j + LANES] = a[i : i + ROWS] @ b[:, j : j + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, fused = ir.VectorType(ir.FloatType(), LANES), ["contract"]
        arrays = [
            context.make_array(signature.args[n])(context, builder, args[n]) for n in range(3)
        ]

        def at(n: int, row: Any, column: Any, kind: Any = vector) -> Any:
            item = cgutils.get_item_pointer(
                context, builder, signature.args[n], arrays[n], [row, column]
            )
            return builder.bitcast(item, kind.as_pointer())

        rows = [builder.add(args[3], args[3].type(r)) for r in range(ROWS)]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as k:
            right = builder.load(at(1, k.index, args[4]), align=4)
            for row, total in zip(rows, sums):
                left = builder.load(at(0, row, k.index, vector.element))
                left = builder.insert_element(vector(None), left, cgutils.int32_t(0))
                left = builder.shuffle_vector(
                    left, left, ir.VectorType(cgutils.int32_t, LANES)(None)
                )
                product = builder.fmul(left, right, flags=fused)
                builder.store(builder.fadd(builder.load(total), product, flags=fused), total)
        for row, total in zip(rows, sums):
            builder.store(builder.load(total), at(2, row, args[4]), align=4)

    return types.void(a, b, out, types.intp, types.intp), emit


@kernel
def matmul(a: Array, b: Array, out: Array) -> None:
    """out = a @ b in float32. `a` may be transposed; `b` and `out` are in C order."""
    if TILED and out.shape[0] % ROWS == 0 and out.shape[1] % LANES == 0:
        for j in range(0, out.shape[1], LANES):
            for i in range(0, out.shape[0], ROWS):
                _tile(a, b, out, i, j)
    else:
        np.dot(a, b, out)
