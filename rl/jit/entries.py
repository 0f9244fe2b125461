"""How Python calls compiled code."""

from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba.core import sigutils, types
from numba.core.registry import CPUDispatcher

from rl.jit.parts import compilable, pin
from rl.jit.units import unit


def _signature(address: int, *rest: Any) -> None:
    """What every entry takes."""


class _Entry(CPUDispatcher):
    """Picks the unit for its arguments' types."""

    def __init__(self, function: Any, held: Any) -> None:
        super().__init__(_signature, {}, {"nopython": True})
        self.function, self.held = function, held

    def compile(self, sig: Any) -> Any:
        args = tuple(sigutils.normalize_signature(sig)[0])
        if args not in self.overloads:
            self.add_overload(unit(self.function, self.held, tuple(args[1])).code())
        return self.overloads[args].entry_point


entry_for: Callable[[Any, Any], Any] = cache(_Entry)


def bind(function: Callable[..., Any], *parts: Any) -> Callable[..., Any]:
    """`partial(function, *parts)`, compiled if all the parts can be.

    A call costs under a microsecond. The function must not return an array that belongs to the
    parts.
    """
    if numba.config.DISABLE_JIT or not all(map(compilable, parts)):
        return partial(function, *parts)
    pinned = pin(parts)
    memory, entry = np.frombuffer(pinned.memory, np.int64), entry_for(function, pinned.kind)
    bound: Any = partial(entry, memory.ctypes.data)
    bound.entry, bound.keeps_alive = entry, pinned
    return bound


def compile_ahead(bound: Any, *args: Any) -> None:
    """Have another core compile what `bind` gave, for arguments like these."""
    if isinstance(entry := getattr(bound, "entry", None), _Entry) and not entry.overloads:
        unit(entry.function, entry.held, tuple(map(numba.typeof, args))).compile_ahead()


def bind_methods(value: Any, *names: str, same_types: bool = False) -> Any:
    """A stand-in through which plain Python calls these methods compiled, if they can be.

    With `same_types`, each call's arguments must have the types of the first, which saves numba
    from looking at them.
    """
    if numba.config.DISABLE_JIT or not compilable(value):
        return value
    stand_in = SimpleNamespace(**{name: bind(getattr(type(value), name), value) for name in names})
    for name in names if same_types else ():
        first: Any = partial(_first_call, stand_in, name, bound := getattr(stand_in, name))
        first.entry = bound.entry
        setattr(stand_in, name, first)
    return stand_in


def _first_call(stand_in: Any, name: str, bound: Any, *args: Any) -> Any:
    (address,) = bound.args
    code = bound.func.compile(
        (types.int64, types.BaseTuple.from_types(list(map(numba.typeof, args))))
    )
    direct: Any = lambda *args: code(address, args)  # noqa: E731
    direct.keeps_alive = bound
    setattr(stand_in, name, direct)
    return direct(*args)
