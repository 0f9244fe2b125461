"""All of the compilation machinery. The same source runs compiled or as plain Python.

A *part* is a NamedTuple of arrays, numbers, generators and other parts, with ordinary methods.
A *kernel* is a function that is compiled even when Python calls it.

Only *entries*, the functions that Python calls, become machine code and are kept on disk. What
they call is lowered to LLVM IR and optimised with them, once, which halves the compile time.
"""

import inspect
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial, update_wrapper
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import cgutils, codegen, compiler, types
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin

from rl import locks
from rl.jit.disk import Cache
from rl.origin import sources

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_LEAVES = (np.ndarray, np.random.Generator, np.generic, int, float)
_SLOT = 64  # words: room for numba's struct of any leaf
_definitions: Counter[str] = Counter()
compile_seconds = 0.0  # that this process has spent on compiling, or on loading machine code


def clock() -> float:
    """Seconds, on a clock that stands still while code is compiled."""
    return time.perf_counter() - compile_seconds


def kernel(function: F) -> F:
    """Compile a function on first use."""
    return function if numba.config.DISABLE_JIT else _Kernel(function)  # type: ignore[return-value]


def reordering_kernel(function: F) -> F:
    """A kernel that may add in any order, which lets its sums be vectorised."""
    function.reorders = True  # type: ignore[attr-defined]
    return kernel(function)


def shared_kernel(function: F) -> F:
    """A large kernel whose machine code all callers share, in place of optimising their own."""
    function.is_shared = True  # type: ignore[attr-defined]
    return kernel(function)


def part(cls: C) -> C:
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
    if is_part(type(value)):
        return all(map(compilable, value))
    return isinstance(value, _LEAVES)


def bind(function: Callable[..., Any], *parts: Any) -> Callable[..., Any]:
    """`partial(function, *parts)`, compiled if all the parts can be.

    The parts are laid out in memory once and without reference counts, so a call costs under a
    microsecond. The function must not return an array that belongs to them.
    """
    if numba.config.DISABLE_JIT or not all(map(compilable, parts)):
        return partial(function, *parts)
    pinned = pin(parts)
    if (function, pinned.shape) not in _entries:
        _entries[function, pinned.shape] = _entry(function, tuple(map(numba.typeof, parts)))
    bound: Any = partial(_entries[function, pinned.shape], pinned.memory.ctypes.data)
    bound.keeps_alive = pinned
    return bound


class Pinned(NamedTuple):
    shape: Any  # equal for values of one compiled type
    leaves: list[Any]
    memory: np.ndarray  # a slot for each leaf, which holds it as compiled code does


def pin(value: Any) -> Pinned:
    leaves: list[Any] = []
    shape = _walk(value, leaves)
    memory = np.empty((len(leaves), _SLOT), np.int64)
    if shape not in _pinners:
        _pinners[shape] = [_pinner(numba.typeof(leaf)) for leaf in leaves]
    address = memory.ctypes.data
    for i, (store, leaf) in enumerate(zip(_pinners[shape], leaves)):
        store(0, (leaf, address + 8 * _SLOT * i))
    return Pinned(shape, leaves, memory)


def bind_methods(value: Any, *names: str, same_types: bool = False) -> Any:
    """A stand-in through which plain Python calls these methods compiled, if they can be.

    With `same_types`, each call's arguments must have the types of the first, which saves numba
    from looking at them.
    """
    if numba.config.DISABLE_JIT or not compilable(value):
        return value
    stand_in = SimpleNamespace(**{name: bind(getattr(type(value), name), value) for name in names})
    for name in names if same_types else ():
        setattr(stand_in, name, partial(_first_call, stand_in, name, getattr(stand_in, name)))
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


def _walk(value: Any, leaves: list[Any]) -> Any:
    """Collects the leaves, and tells types apart as `numba.typeof` does, in far less time."""
    if isinstance(value, tuple):
        return type(value), *[_walk(member, leaves) for member in value]
    leaves.append(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num & ~4  # whoever owns the data
    return type(value)


# Lowering: how compiled code calls a kernel or a method.


class _Unoptimized(codegen.JITCodeLibrary):
    """IR to be linked into an entry."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _lower(function: Any, kinds: tuple[Any, ...], inline: bool) -> Any:
    flags = compiler.Flags()
    flags.nrt = flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"  # checking for a zero divisor would stop vectorisation
    flags.boundscheck = not sources.is_ours(function.__module__)
    flags.fastmath = FastMathOptions(
        {"reassoc", "contract"} if hasattr(function, "reorders") else False
    )
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Unoptimized(target.codegen(), function.__qualname__)
    result = compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)
    if inline:  # a call would copy the whole part
        library.get_function(result.fndesc.mangled_name).add_function_attribute("alwaysinline")
    return result


def _emit_call(context: Any, builder: Any, lowered: Any, args: Any) -> Any:
    context.add_linking_libs([lowered.library])
    return context.call_internal(builder, lowered.fndesc, lowered.signature, args)


@cache
def _shared(function: Any, kinds: tuple[Any, ...]) -> tuple[str, Any]:
    """Compiles it, and publishes its address under a symbol that is the same in every process."""
    entry, signature = _entry(function, ()), (types.int64, types.BaseTuple.from_types(kinds))
    entry.compile(signature)
    code = entry.overloads[signature]
    symbol = f"tdlab_{sources.digest(f'{function.__module__}.{function.__name__}{kinds}')}"
    llvm.add_symbol(symbol, code.library.get_pointer_to_function(code.fndesc.llvm_func_name))
    Cache.needs[symbol] = partial(_publish, function.__module__, function.__name__, kinds)
    return symbol, code


def _publish(module: str, name: str, kinds: tuple[Any, ...]) -> None:
    _shared(getattr(import_module(module), name).function, kinds)


def _emit_shared_call(context: Any, builder: Any, function: Any, signature: Any, args: Any) -> Any:
    symbol, code = _shared(function, signature.args)
    result, kinds = code.signature.return_type, code.signature.args
    callee_type = context.call_conv.get_function_type(result, kinds)
    callee = cgutils.get_or_insert_function(builder.module, callee_type, symbol)
    values = context.get_constant(types.int64, 0), context.make_tuple(builder, kinds[1], args)
    status, value = context.call_conv.call_function(builder, callee, result, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return value


@cache
def _template(function: Any, is_method: bool) -> Any:
    class Call(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            kinds = (self.this,) if is_method else ()
            if not keywords and hasattr(function, "is_shared"):
                kinds = tuple(map(types.unliteral, args))
                return _shared(function, kinds)[1].signature.return_type(*kinds)
            if not keywords:
                found = _lower(function, (*kinds, *map(types.unliteral, args)), is_method).signature
                return found.replace(args=found.args[1:], recvr=self.this) if is_method else found

    @lower_builtin(function, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if len(args) < len(signature.args):  # numba leaves out a part that has no fields
            args = context.get_constant_null(signature.args[0]), *args
        if hasattr(function, "is_shared"):
            return _emit_shared_call(context, builder, function, signature, args)
        return _emit_call(context, builder, _lower(function, signature.args, is_method), args)

    cpu_target.target_context.refresh()
    return Call


@infer_getattr
class _Methods(AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, kind: Any, name: str) -> Any:
        method = vars(kind.instance_class).get(name)
        if is_part(kind.instance_class) and inspect.isfunction(method):
            return types.BoundFunction(_template(method, True), kind)


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function

    @cached_property
    def _numba_type_(self) -> Any:
        return types.Function(_template(self.function, False))

    @cached_property
    def entry(self) -> Any:
        return _entry(self.function, ())

    def __call__(self, *args: Any) -> Any:
        return self.entry(0, *args)

    def __reduce__(self) -> Any:
        found = getattr(sys.modules.get(self.__module__), self.function.__name__, None)
        importable = found is self and self.__module__ != "__main__"
        return self.function.__name__ if importable else (kernel, (self.function,))


# Entries: how Python calls compiled code.

_entries: dict[Any, Any] = {}
_pinners: dict[Any, list[Any]] = {}


@cache
def _entry(function: Any, held: tuple[Any, ...]) -> Any:
    """Takes the address of the pinned parts, which have the types `held`, then any more."""

    @intrinsic
    def call(_: Any, address: Any, rest: Any) -> Any:
        lowered = _lower(function, (*held, *rest), bool(held))

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            values = load_pinned(context, builder, held, args[0])
            values += [builder.extract_value(args[1], i) for i in range(len(rest))]
            return _emit_call(context, builder, lowered, values)

        return lowered.signature.return_type(address, rest), emit

    def entry(address: int, *rest: Any) -> Any:
        return call(address, rest)

    # The name is the machine code's symbol and its key on disk, so it must be unique.
    entry.__qualname__ = f"{function.__qualname__}_{sources.digest(f'{function.__module__}{held}')}"
    return _Entry(entry, function, held)


def load_pinned(context: Any, builder: Any, kinds: tuple[Any, ...], address: Any) -> list[Any]:
    slots = (builder.add(address, address.type(8 * _SLOT * i)) for i in range(2**31))
    return [_load(context, builder, kind, slots) for kind in kinds]


def _load(context: Any, builder: Any, kind: Any, slots: Iterator[Any]) -> Any:
    """A pinned value without reference counts, which would cost more than a tabular step."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_load(context, builder, k, slots) for k in kind])
    value = builder.load(builder.inttoptr(next(slots), context.get_value_type(kind).as_pointer()))
    if isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
        struct = context.make_helper(builder, kind, value)
        struct.meminfo = struct.meminfo.type(None)
        value = struct._getvalue()
    return value


@intrinsic
def _store(_: Any, kind: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[0], builder.inttoptr(args[1], args[0].type.as_pointer()))

    return types.void(kind, address), emit


class _Entry(CPUDispatcher):
    def __init__(self, entry: Callable[..., Any], function: Any, held: tuple[Any, ...]) -> None:
        super().__init__(entry, {}, {"nopython": True, "no_cfunc_wrapper": True})
        self._cache = Cache(entry.__qualname__, function, held)

    def compile(self, sig: Any) -> Any:
        """Under a lock, so that one worker compiles and the others load its work."""
        global compile_seconds
        began, path = clock(), self._cache.path(sig)
        with ExitStack() as stack:
            with suppress(OSError):
                if path and not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(
                        locks.lock(path.with_suffix(".lock"), wait=True) or ExitStack()
                    )
            code = super().compile(sig)
        compile_seconds = time.perf_counter() - began  # which counts a nested compilation once
        return code


def _pin(leaf: Any, address: int) -> None:
    _store(leaf, address)


def _pinner(kind: Any) -> Any:
    """`_pin` for one type, past the dispatcher, which is slow to recognise a generator."""
    return _entry(_pin, ()).compile((types.int64, types.BaseTuple.from_types([kind, types.int64])))
