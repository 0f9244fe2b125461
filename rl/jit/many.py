"""Any number of parts of one type, which compiled code picks among without compiling anew."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from rl.core import Array
from rl.jit.parts import compilable, load, part, pin


@part
class _One(NamedTuple):
    only: Any

    def at(self, i: int) -> Any:
        return self.only


@part
class _Pinned(NamedTuple):
    first: Any  # for its type
    memory: Array  # a row for each part

    def at(self, i: int) -> Any:
        return _like(self.first, self.memory[i].ctypes.data)


@intrinsic
def _like(_: Any, kind: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return load(context, builder, kind, builder.inttoptr(args[1], cgutils.voidptr_t))

    return kind(kind, address), emit


class Listed(NamedTuple):
    """For plain Python."""

    items: Sequence[Any]

    def at(self, i: int) -> Any:
        return self.items[i]


def many(items: Sequence[Any]) -> Any:
    """Has `at(i)`, and is a part if all are parts of one type. The caller keeps them alive."""
    if len(items) == 1:
        return _One(items[0])
    if numba.config.DISABLE_JIT or not all(map(compilable, items)):
        return Listed(items)
    pinned = list(map(pin, items))
    if len({each.shape for each in pinned}) > 1:
        return Listed(items)
    return _Pinned(items[0], np.array([np.frombuffer(each.memory, np.int64) for each in pinned]))
