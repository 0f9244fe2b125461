"""All of the compilation machinery. The same source runs compiled or as plain Python.

A *part* is a NamedTuple of arrays, numbers, generators and other parts, with ordinary methods.
A *kernel* is a function that is compiled even when Python calls it.
"""

import inspect
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from filelock import FileLock
from numba.core import caching, compiler, serialize, sigutils, types
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin
from platformdirs import user_cache_dir

from rl import sources

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

# Division by zero gives inf or NaN, as in NumPy: checking for it would stop vectorisation.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LEAVES = (np.ndarray, np.random.Generator, np.generic, int, float)
_parts: set[type] = set()
_definitions: Counter[str] = Counter()


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code on disk."""
    return function if numba.config.DISABLE_JIT else _Kernel(function, [function.__module__])


def part(cls: C) -> C:
    """Let compiled code call the methods of this NamedTuple."""
    # numba tells NamedTuples apart by name alone, and would run a namesake's code.
    name = f"{cls.__module__}.{cls.__qualname__}"
    _definitions[name] += 1
    cls.__name__ = f"{name}_{_definitions[name]}"
    _parts.add(cls)
    return cls


def compilable(value: Any) -> bool:
    if type(value) in _parts:
        return all(map(compilable, value))
    return isinstance(value, _LEAVES)


def bind(function: Callable[..., Any], *parts: Any) -> Callable[..., Any]:
    """`partial(function, *parts)`, compiled if all the parts can be.

    The parts are laid out in memory once and without reference counts, so a call costs under a
    microsecond. The function must not return an array that belongs to them.
    """
    if numba.config.DISABLE_JIT or not all(map(compilable, parts)):
        return partial(function, *parts)
    kind = types.Tuple([numba.typeof(each) for each in parts])
    entry, pin, size = _entry(function, kind)
    memory = np.empty(size, np.uint8)
    pin(parts, memory.ctypes.data)
    bound: Any = partial(entry, memory.ctypes.data)
    bound.keeps_alive = parts, memory
    return bound


def bind_methods(value: Any, *names: str) -> Any:
    """A stand-in through which plain Python calls these methods compiled, if they can be."""
    if not compilable(value):
        return value
    return SimpleNamespace(**{name: bind(getattr(type(value), name), value) for name in names})


@cache
def _callee(function: Any) -> Any:
    """A function that only compiled code calls."""
    return _Kernel(function, [function.__module__], no_cpython_wrapper=True)


@infer_getattr
class _Methods(AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, kind: Any, name: str) -> Any:
        method = vars(kind.instance_class).get(name)
        if kind.instance_class in _parts and inspect.isfunction(method):
            return types.BoundFunction(_call_template(method), kind)


@cache
def _call_template(method: Any) -> Any:
    callee = _callee(method)

    class Call(AbstractTemplate):
        key = method

        def generic(self, args: Any, keywords: Any) -> Any:
            plain = self.this, *map(types.unliteral, args)
            return numba.typeof(callee).get_call_type(self.context, plain, keywords).as_method()

    @lower_builtin(method, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled = callee.overloads[signature.args]
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, args)

    cpu_target.target_context.refresh()
    return Call


@cache
def _entry(function: Any, kind: Any) -> tuple[Any, Any, int]:
    inner = _callee(function)

    def entry(address: int, *args: Any) -> Any:
        return inner(*(_load(kind, address) + args))

    # The name is the machine code's symbol and its key on disk, so it must be unique.
    entry.__qualname__ = f"{function.__qualname__}_{sources.digest(f'{function.__module__}{kind}')}"
    context = cpu_target.target_context
    return (
        _Kernel(entry, [function.__module__, *_modules([kind])]),
        _pin.compile((kind, types.int64)),  # type: ignore[attr-defined]
        context.get_abi_sizeof(context.get_value_type(kind)),
    )


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The same value without reference counts, which would cost more than a tabular step."""
    if isinstance(kind, types.BaseTuple):
        for i, member in enumerate(kind):
            inner = _borrowed(context, builder, member, builder.extract_value(value, i))
            value = builder.insert_value(value, inner, i)
    elif isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
        struct = context.make_helper(builder, kind, value)
        struct.meminfo = struct.meminfo.type(None)
        value = struct._getvalue()
    return value


@intrinsic
def _store(_: Any, kind: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[0], builder.inttoptr(args[1], args[0].type.as_pointer()))

    return types.void(kind, address), emit


@intrinsic
def _load(_: Any, reference: Any, address: Any) -> Any:
    kind = reference.instance_type

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[1], context.get_value_type(kind).as_pointer())
        return _borrowed(context, builder, kind, builder.load(pointer))

    return kind(reference, address), emit


def _modules(kinds: Iterable[Any]) -> Iterator[str]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class.__module__
        if isinstance(kind, types.BaseTuple):
            yield from _modules(kind)


class _Cache(caching.NullCache):
    """A file for each function, signature and version of all the source that it can reach.

    numba's own cache misses changes to callees, and its index is unsafe between processes.
    """

    def __init__(self, name: str, modules: list[str]) -> None:
        self.name, self.modules = name, modules
        self.paths: dict[Any, Path | None] = {}

    def path(self, sig: Any) -> Path | None:
        args = tuple(sigutils.normalize_signature(sig)[0])
        if args not in self.paths:
            modules = {__name__, *self.modules, *_modules(args)}
            code = sources.trace(modules)
            host = cpu_target.target_context.codegen().magic_tuple(), pickle.HIGHEST_PROTOCOL
            build = numba.__file__, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
            key = sources.digest(repr((self.name, args, sorted(code.digests.items()), host, build)))
            folder = Path(numba.config.CACHE_DIR or user_cache_dir("tdlab"))
            # Code that was edited after its import must not be stored under the new hash.
            known = code.is_fresh() and modules <= code.files.keys()
            self.paths[args] = folder / f"{key}.jit" if known else None
        return self.paths[args]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self.path(sig)
        if path is None or not path.exists():
            return None
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(path.read_bytes()))

    def save_overload(self, sig: Any, result: Any) -> None:
        path = self.path(sig)
        if path is None or result.library.has_dynamic_globals:
            return
        with suppress(OSError):  # a read-only or full disk only costs time
            with path.with_suffix(".tmp").open("wb") as file:
                file.write(serialize.dumps(result._reduce()))
                file.flush()
                os.fsync(file.fileno())
            path.with_suffix(".tmp").replace(path)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], modules: list[str], **options: Any) -> None:
        checked = None if sources.is_ours(function.__module__) else True
        super().__init__(function, {}, {"nopython": True, "boundscheck": checked, **_OPTIONS, **options})
        self._cache = _Cache(f"{function.__module__}.{function.__qualname__}", modules)

    def compile(self, sig: Any) -> Any:
        """Under a lock, so that one worker compiles and the others load its work."""
        path = self._cache.path(sig)
        with ExitStack() as stack:
            with suppress(OSError):
                if path and not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(path.with_suffix(".lock")))
            return super().compile(sig)


@kernel
def _pin(parts: Any, address: int) -> None:
    _store(parts, address)
