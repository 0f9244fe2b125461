"""Parts, and how compiled code reads them.

A part is *pinned*: laid out in memory once, without reference counts. Compiled code holds one of
our parts as its address there, which compiles several times as fast as passing its fields around.
A user's part is loaded as a real tuple, so that it can do all that numba lets a tuple do.
"""

import ctypes
import re
import struct
from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models, register_default

from rl.origin import sources

_LEAVES = (np.ndarray, np.random.Generator, np.number, np.bool_, int, float)
_definitions: Counter[str] = Counter()


def part[C: type](cls: C) -> C:
    """Let compiled code call the methods of this NamedTuple."""
    # numba tells NamedTuples apart by name alone, and would run a namesake's code.
    name = re.sub(r"\W", "_", f"{cls.__module__}.{cls.__qualname__}")
    _definitions[name] += 1
    cls.__name__ = f"{name}_{_definitions[name]}"
    cls._is_part = True  # type: ignore[attr-defined]
    return cls


def is_part(cls: type) -> bool:
    return "_is_part" in vars(cls)


def compilable(value: Any) -> bool:
    return isinstance(value, _LEAVES) or (is_part(type(value)) and all(map(compilable, value)))


class PartRef(types.Type):
    """The address of a pinned part."""

    def __init__(self, cls: type, members: tuple[Any, ...]) -> None:
        self.instance_class, self.types = cls, members
        super().__init__(f"{cls.__name__}_{sources.digest(repr(members))}")


register_default(PartRef)(models.OpaqueModel)


class Pinned(NamedTuple):
    shape: Any  # equal for values of one compiled type
    memory: bytes
    value: Any  # which must outlive the memory

    @property
    def kind(self) -> Any:
        if self.shape not in _kinds:
            _kinds[self.shape] = _kind(self.value)
        return _kinds[self.shape]


_kinds: dict[Any, Any] = {}


def pin(value: Any) -> Pinned:
    pieces: list[bytes] = []
    return Pinned(_walk(value, pieces), b"".join(pieces), value)


def _walk(value: Any, pieces: list[bytes]) -> Any:
    """Writes each leaf as numba's struct, and tells types apart faster than `numba.typeof`."""
    if isinstance(value, tuple):
        return type(value), *[_walk(member, pieces) for member in value]
    if isinstance(value, np.ndarray):
        words = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        pieces.append(struct.pack(f"{len(words)}q", *words))
        return value.dtype, value.ndim, value.flags.num & ~4  # whoever owns the data
    if isinstance(value, np.random.Generator):
        address: Any = value.bit_generator.ctypes.bit_generator.value
        state, *draws = (ctypes.c_uint64 * 4).from_address(address)  # NumPy's bitgen_t
        pieces.append(struct.pack("9Q", 0, state, state, *draws, address, 0, 0))
        return type(value)
    number = np.array(value)
    pieces.append(number.tobytes() + bytes(-number.itemsize % 8))
    return number.dtype


def _kind(value: Any) -> Any:
    if not isinstance(value, tuple):
        return numba.typeof(value)
    cls, members = type(value), tuple(map(_kind, value))
    if is_part(cls) and sources.is_ours(cls.__module__):
        return PartRef(cls, members)
    return types.BaseTuple.from_types(members, None if cls is tuple else cls)


@cache
def _size(context: Any, kind: Any) -> int:
    if isinstance(kind, PartRef | types.BaseTuple):
        return sum(_size(context, member) for member in kind.types)
    return -(-context.get_abi_sizeof(context.get_data_type(kind)) // 8) * 8


def load_member(context: Any, builder: Any, kind: Any, address: Any, i: int) -> Any:
    offset = sum(_size(context, earlier) for earlier in kind.types[:i])
    return load(context, builder, kind.types[i], builder.gep(address, [cgutils.intp_t(offset)]))


def load(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    """The value that is pinned at this address."""
    if isinstance(kind, PartRef):
        return address
    if isinstance(kind, types.BaseTuple):
        members = [load_member(context, builder, kind, address, i) for i in range(len(kind))]
        return context.make_tuple(builder, kind, members)
    model = context.data_model_manager[kind]
    if not isinstance(kind, types.Number | types.Array | types.NumPyRandomGeneratorType):
        pointer = builder.bitcast(address, model.get_data_type().as_pointer())
        return model.load_from_data_pointer(builder, pointer)  # a bool is stored as a byte
    value = builder.load(builder.bitcast(address, model.get_value_type().as_pointer()))
    value.set_metadata("tbaa", _constant_memory(builder.module))
    if isinstance(kind, types.Number):
        return value
    # A count that is known to be absent is optimised away. It would cost more than a tabular step.
    i = model.get_field_position("meminfo")
    return builder.insert_value(value, value.type.elements[i](None), i)


def _constant_memory(module: Any) -> Any:
    """Tells LLVM that no store changes what is loaded, so that it need not be loaded again."""
    zero, one = ir.IntType(64)(0), ir.IntType(64)(1)
    kind = module.add_metadata(["pinned", module.add_metadata(["tdlab"]), zero])
    return module.add_metadata([kind, kind, zero, one])
