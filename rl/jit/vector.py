"""Small float32 routines that the compiler can vectorise, as it cannot the library's own."""

from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import float32, float64, intp, void
from numba.core import cgutils
from numba.core.types import UniTuple
from numba.extending import intrinsic, overload

from rl.core import Array
from rl.jit import kernel, reordering_kernel, shared_kernel

f32 = np.float32
Vector = Annotated[Array, float32[::1]]
Doubles = Annotated[Array, float64[::1]]
Matrix = Annotated[Array, float32[:, ::1]]
_ROUNDER = f32(1.5 * 2**23)  # adding it leaves a whole number in the last bits


@kernel
def exp(x: f32) -> f32:
    """Within two roundings, from e⁻⁶⁰ up. It stops there, because denormals are slow."""
    x = f32(-60) if x < f32(-60) else f32(60) if x > f32(60) else x
    rounded = x * f32(1.44269504089) + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * f32(0.693359375) + n * f32(2.12194440e-4)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * np.int32((f32(rounded).view(np.int32) << 23) + (127 << 23)).view(f32)


@reordering_kernel
def total(x: Array) -> f32:
    result = f32(0)
    for i in range(len(x)):
        result += x[i]
    return result


@kernel
def mean(x: Array) -> f32:
    return total(x) / f32(len(x))


@reordering_kernel
def dot(x: Array, y: Array) -> f32:
    result = f32(0)
    for i in range(len(x)):
        result += x[i] * y[i]
    return result


@kernel
def copy(source: Array, to: Array) -> None:
    """Several times as fast as a compiled `to[:] = source`."""
    for i in range(len(source)):
        to[i] = source[i]


@intrinsic
def _view(_: Any, kind: Any, start: Any, shape: Any) -> Any:
    result = kind.copy(ndim=len(shape))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        whole = context.make_array(kind)(context, builder, args[0])
        view, size = context.make_array(result)(context, builder), whole.itemsize
        data, sizes = builder.gep(whole.data, [args[1]]), cgutils.unpack_tuple(builder, args[2])
        strides = [*(builder.mul(columns, size) for columns in sizes[1:]), size]
        context.populate_array(
            view, data=data, shape=sizes, strides=strides, itemsize=size, meminfo=whole.meminfo
        )
        context.nrt.incref(builder, result, view._getvalue())
        return view._getvalue()

    return (result(kind, intp, UniTuple(intp, len(shape))), emit) if kind.layout == "C" else None


def matrix(array: Array, start: int, rows: int, columns: int) -> Array:
    """A view of a contiguous array. Compiled, it checks nothing, and costs less than `reshape`."""
    return array.reshape(-1)[start : start + rows * columns].reshape(rows, columns)


@overload(matrix)
def _matrix(array, start, rows, columns):  # type: ignore[no-untyped-def]
    return lambda array, start, rows, columns: _view(array, start, (rows, columns))


def flat(array: Array) -> Array:
    """The same as `ravel`, which compiled costs a call of `reshape`."""
    return array.ravel()


@overload(flat)
def _flat(array):  # type: ignore[no-untyped-def]
    if array.layout == "C":
        return lambda array: _view(array, 0, (array.size,))
    return lambda array: array.ravel()


@kernel
def as_row(obs: Any) -> Array:
    """A batch of one."""
    values = flat(np.asarray(obs))
    return matrix(values, 0, 1, len(values))


def set_first(array: Array, value: Any) -> None:
    """Plain Python runs this line several times as fast as it could call a kernel."""
    array[0] = value


@shared_kernel
def _set_first(array: Array, value: Any) -> None:
    copy(np.asarray(value).ravel(), array.ravel())


overload(set_first)(lambda array, value: lambda array, value: _set_first(array, value))


def borrowed(argument: Array) -> Array:
    """The same array, whose views count no references. Counting can cost more than the work.

    Only for a function's argument, which its caller keeps alive, and never for what it returns.
    """
    return argument


@intrinsic
def _uncounted(_: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder, args[0])
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()

    return kind(kind), emit


overload(borrowed)(lambda argument: lambda argument: _uncounted(argument))


def prefetch(array: Array, row: int) -> None:
    """Has the processor begin to load the start of a row, without waiting for it."""


@intrinsic
def _prefetch(_: Any, kind: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        array = context.make_array(kind)(context, builder, args[0])
        offset = builder.mul(args[1], builder.extract_value(array.strides, 0))
        address = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
        how = [address, *map(cgutils.int32_t, (0, 3, 1))]  # to read, into every cache, as data
        hint = ir.FunctionType(ir.VoidType(), [x.type for x in how])
        builder.call(cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0"), how)

    return void(kind, intp), emit


overload(prefetch)(lambda array, row: lambda array, row: _prefetch(array, row))


def read_only(array: Array) -> Array:
    """The same array, which then refuses to be written to. Checkpoints leave it out."""
    array.flags.writeable = False
    return array


@intrinsic
def _frozen(_: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        context.nrt.incref(builder, kind, args[0])
        return args[0]

    return kind.copy(readonly=True)(kind), emit


overload(read_only)(lambda array: lambda array: _frozen(array))
