"""The vector instructions beneath `matmul`, which the compiler would not find for itself.

A *set* of rows or terms is an integer, with one bit for each of `SPAN` neighbours.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
TILED = "+avx2" in _FEATURES and not numba.config.DISABLE_JIT  # others lack masked loads
LANES, VECTORS = (16, 4) if "+avx512f" in _FEATURES else (8, 2)
SPAN = 64
FEW = 8  # neighbours in memory, among which it does not pay to look for zeros
_I32, _I64 = cgutils.int32_t, ir.IntType(64)
_LANES, _MASK = ir.IntType(LANES), ir.VectorType(ir.IntType(1), LANES)
_FUSED, _TERMS = ["contract"], types.CPointer(types.int64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)


class _Array:
    """Reads and writes the `n` vectors from `start` on, of any of an array's lines in memory."""

    def __init__(
        self, context: Any, builder: Any, kind: Any, value: Any, start: Any, n: int, masked: bool
    ) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.shape = builder, cgutils.unpack_tuple(builder, array.shape)
        self.length = self.shape[0 if kind.layout == "F" else -1]
        self.first = builder.gep(array.data, [start])
        inside = _first(builder, builder.sub(self.length, start))
        lanes = (builder.trunc(builder.lshr(inside, _I64(v * LANES)), _LANES) for v in range(n))
        self.masks = [builder.bitcast(x, _MASK) if masked else None for x in lanes]

    def line(self, i: Any) -> Any:
        return self.builder.gep(self.first, [self.builder.mul(i, self.length)])

    def read(self, i: Any) -> list[Any]:
        return [
            self._masked("load", _FLOATS, pointer, _I32(4), mask, _FLOATS(None))
            if mask
            else self.builder.load(pointer, align=4)
            for pointer, mask in self._vectors(i)
        ]

    def write(self, i: Any, vectors: list[Any]) -> None:
        for values, (pointer, mask) in zip(vectors, self._vectors(i)):
            if mask:
                self._masked("store", ir.VoidType(), values, pointer, _I32(4), mask)
            else:
                self.builder.store(values, pointer, align=4)

    def _vectors(self, i: Any) -> list[tuple[Any, Any]]:
        first = self.builder.bitcast(self.line(i), _FLOATS.as_pointer())
        return [(self.builder.gep(first, [_I64(v)]), mask) for v, mask in enumerate(self.masks)]

    def _masked(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        name = f"llvm.masked.{name}.v{LANES}f32.p0"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )


class _Vectors:
    """A variable that holds some vectors."""

    def __init__(self, builder: Any, vectors: list[Any]) -> None:
        self.builder = builder
        self.slots = [cgutils.alloca_once_value(builder, values) for values in vectors]

    def get(self) -> list[Any]:
        return list(map(self.builder.load, self.slots))

    def set(self, vectors: list[Any]) -> None:
        for pair in zip(vectors, self.slots):
            self.builder.store(*pair)


def _is_nonzero(builder: Any, values: Any) -> Any:
    """Neither 0 nor -0."""
    return builder.fcmp_unordered("!=", values, _FLOATS(None))


def _as_set(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        n = 2 * parts[0].type.count
        joined = ir.VectorType(_I32, n)(list(range(n)))
        parts = [builder.shuffle_vector(*pair, joined) for pair in zip(parts[::2], parts[1::2])]
    return builder.bitcast(parts[0], _I64)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _multiply_add(builder: Any, x: Any, y: Any, total: Any) -> Any:
    return builder.fadd(total, builder.fmul(x, y, flags=_FUSED), flags=_FUSED)


def _at_least(builder: Any, n: Any, least: int) -> Any:
    return builder.select(builder.icmp_signed("<", n, _I64(least)), _I64(least), n)


def _first(builder: Any, n: Any) -> Any:
    """The set of the first n, as far as there are any."""
    n = _at_least(builder, n, 0)
    some = builder.not_(builder.shl(_I64(-1), n))
    return builder.select(builder.icmp_signed("<", n, _I64(SPAN)), some, _I64(-1))


@contextmanager
def _groups(builder: Any, members: Any, start: Any, size: int) -> Iterator[list[Any]]:
    """A loop over a set that counts from `start`. The last group repeats a member if need be."""
    unseen = cgutils.alloca_once_value(builder, members)
    body, end = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(cgutils.is_not_null(builder, members), body, end)
    builder.position_at_end(body)
    members, group = builder.load(unseen), []
    for _ in range(size):
        group.append(builder.add(start, builder.cttz(members, cgutils.true_bit)))
        rest = builder.and_(members, builder.sub(members, _I64(1)))
        members = builder.select(cgutils.is_null(builder, rest), members, rest)
    builder.store(rest, unseen)
    yield group
    builder.cbranch(cgutils.is_not_null(builder, rest), body, end)
    builder.position_at_end(end)


def _scan_rows(
    builder: Any, a: _Array, i: Any, rows: Any, terms: Any, seen: Any, terms_of: Any
) -> None:
    """Fills in each row's terms. Only the lines that are `seen` are searched for zeros."""
    with _groups(builder, builder.xor(rows, seen), _I64(0), 1) as (row,):
        builder.store(terms, builder.gep(terms_of, [row]))
    with _groups(builder, seen, _I64(0), 1) as (row,):
        found = _as_set(builder, [_is_nonzero(builder, x) for x in a.read(builder.add(i, row))])
        builder.store(builder.and_(found, terms), builder.gep(terms_of, [row]))


def _scan_columns(builder: Any, a: _Array, k: Any, terms: Any, seen: Any, terms_of: Any) -> Any:
    """The same if `a` is transposed. It also gives the rows that have any term."""
    halves = []
    for first in 0, 32:  # a lane has room for half of a set
        every, half = (builder.trunc(builder.lshr(x, _I64(first)), _I32) for x in (terms, seen))
        found = _Vectors(builder, [_spread(builder, builder.xor(every, half))] * (SPAN // LANES))
        with _groups(builder, builder.zext(half, _I64), _I64(0), 1) as (term,):
            bit = _spread(builder, builder.shl(_I32(1), builder.trunc(term, _I32)))
            values = a.read(builder.add(builder.add(k, _I64(first)), term))
            bits = (builder.select(_is_nonzero(builder, x), bit, _INTS(None)) for x in values)
            found.set([builder.or_(*pair) for pair in zip(found.get(), bits)])
        halves.append(found.get())
    paired = ir.VectorType(_I32, 2 * LANES)
    order = paired([n // 2 + n % 2 * LANES for n in range(2 * LANES)])
    for v, pair in enumerate(zip(*halves)):
        to = builder.bitcast(builder.gep(terms_of, [_I64(v * LANES)]), paired.as_pointer())
        builder.store(builder.shuffle_vector(*pair, order), to, align=8)
    either = (builder.or_(*pair) for pair in zip(*halves))
    return _as_set(builder, [builder.icmp_unsigned("!=", x, _INTS(None)) for x in either])


@intrinsic
def sets(_: Any, a: Any, i: Any, k: Any) -> Any:
    """For the block from a[i, k] on: its rows, those that are all 0, and each row's nonzero terms.

    It looks for rows of 0 only if `a` is transposed. The terms last until the next call.
    """
    result = types.Tuple((types.int64, types.int64, _TERMS))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (i, k), transposed = args[1:], a.layout == "F"
        line, start = (k, i) if transposed else (i, k)
        array = _Array(context, builder, a, args[0], start, SPAN // LANES, False)
        rows, terms = (_first(builder, builder.sub(*x)) for x in zip(array.shape, (i, k)))
        # Masked loads are slow, so a short line is read on into the next. The last few cannot be.
        reach = builder.udiv(
            builder.add(start, _I64(SPAN - 1)), _at_least(builder, array.length, 1)
        )
        seen = _first(builder, builder.sub(array.shape[transposed], builder.add(line, reach)))
        few = builder.icmp_unsigned("<", rows if transposed else terms, _I64(2**FEW))
        seen = builder.select(few, _I64(0), seen)
        terms_of, zeros = cgutils.alloca_once(builder, _I64, SPAN), _I64(0)
        if transposed:
            some = _scan_columns(builder, array, k, terms, seen, terms_of)
            zeros = builder.and_(rows, builder.not_(some))
        else:
            _scan_rows(builder, array, i, rows, terms, seen, terms_of)
        return context.make_tuple(builder, result, [rows, zeros, terms_of])

    return result(a, types.intp, types.intp), emit


@intrinsic
def count(_: Any, members: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


def tile(n_rows: int, n_vectors: int, masked: bool) -> Any:
    """Code that adds their terms to a set of rows, from out[i, j] and from term k on.

    It takes `n_rows` at a time, whose sums all stay in registers. At term 0 they start as the bias.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array, kinds = partial(_Array, context, builder), signature.args
        floor, (i, j, k, all_rows, terms_of) = _spread(builder, args[4]), args[5:]
        transposed = kinds[0].layout == "F"
        a = array(kinds[0], args[0], _I64(0) if transposed else k, 0, False)
        b, given, out = (array(kinds[n], args[n], j, n_vectors, masked) for n in (1, 2, 3))
        bias = _Vectors(builder, [_FLOATS(None)] * n_vectors)
        with builder.if_then(cgutils.is_not_null(builder, given.length)):
            bias.set(given.read(_I64(0)))
        with _groups(builder, all_rows, i, n_rows) as rows:
            places = (builder.gep(terms_of, [builder.sub(row, i)]) for row in rows)
            terms = reduce(builder.or_, map(builder.load, places))
            sums = [_Vectors(builder, bias.get()) for _ in rows]
            with builder.if_then(cgutils.is_not_null(builder, k)):
                for row, totals in zip(rows, sums):
                    totals.set(out.read(row))
            lefts = [builder.gep(a.line(k), [row]) if transposed else a.line(row) for row in rows]
            with _groups(builder, terms, _I64(0), 1) as (term,):
                rights = b.read(builder.add(k, term))
                offset = builder.mul(term, a.length) if transposed else term
                for first, totals in zip(lefts, sums):
                    left = _spread(builder, builder.load(builder.gep(first, [offset])))
                    totals.set(
                        [_multiply_add(builder, left, *x) for x in zip(rights, totals.get())]
                    )
            for row, totals in zip(rows, sums):
                pairs = ((builder.fcmp_ordered("<", x, floor), floor, x) for x in totals.get())
                out.write(row, [builder.select(*x) for x in pairs])  # lets NaN through

    @intrinsic
    def add(_, a, b, bias, out, floor, i, j, k, rows, terms):  # type: ignore[no-untyped-def]
        if a.layout != "A" and b.layout == bias.layout == out.layout == "C":
            return types.void(a, b, bias, out, floor, *[types.int64] * 4, _TERMS), emit

    return add


def _turned(builder: Any, rows: list[Any], unit: int) -> list[Any]:
    """Transposes squares of `unit` lanes a cell, by interleaving their halves again and again."""
    half, side = len(rows) // 2, len(rows) * unit
    cells = [(n - n % side + n % unit, n % side // unit) for n in range(LANES)]
    zips = [_INTS([n + (x + c // 2) * unit + c % 2 * LANES for n, c in cells]) for x in (0, half)]
    for _ in range(half.bit_length()):
        rows = [builder.shuffle_vector(*pair, x) for pair in zip(rows, rows[half:]) for x in zips]
    return rows


def _columns(builder: Any, a: _Array, i: Any) -> Iterator[Any]:
    """Of LANES rows from row i on. Moves within four lanes are the cheapest."""
    rows = [a.read(builder.add(i, _I64(k)))[0] for k in range(LANES)]
    fours = zip(*(_turned(builder, rows[k::4], 4) for k in range(4)))
    return (x for four in fours for x in _turned(builder, list(four), 1))


@intrinsic
def transpose_block(_: Any, a: Any, out: Any, i: Any, j: Any) -> Any:
    """Of LANES rows and columns from a[i, j] on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        i, j = args[2:]
        a, out = (_Array(context, builder, *x, 1, False) for x in zip(signature.args, args, (j, i)))
        for k, values in enumerate(_columns(builder, a, i)):
            out.write(builder.add(j, _I64(k)), [values])

    return types.void(a, out, types.intp, types.intp), emit


@intrinsic
def add_block(_: Any, a: Any, b: Any, sums: Any, i: Any, k: Any) -> Any:
    """Adds a whole block of LANES rows and terms, from a[i, k] on, to `sums` = (a @ b).T."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        i, k = args[3:]
        starts = zip(signature.args, args, (k, _I64(0), i))
        a, b, sums = (_Array(context, builder, *x, 1, False) for x in starts)
        columns = list(_columns(builder, a, i))
        with cgutils.for_range(builder, b.length) as loop:
            (total,), place = sums.read(loop.index), builder.gep(b.line(k), [loop.index])
            for values in columns:
                total = _multiply_add(builder, _spread(builder, builder.load(place)), values, total)
                place = builder.gep(place, [b.length])
            sums.write(loop.index, [total])

    if a.layout == b.layout == sums.layout == "C":
        return types.void(a, b, sums, types.intp, types.intp), emit
