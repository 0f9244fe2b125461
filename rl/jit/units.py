"""A *unit* is a piece of machine code, which is compiled once and then kept on disk.

Python calls an *entry*. Compiled code calls a *shared* unit, through a slot that is filled at the
first call, so what a run never calls is never compiled.
"""

import pickle
import pkgutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from typing import Annotated, Any, get_args, get_origin

from numba.core import cgutils, compiler, serialize, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.asnumbatype import as_numba_type
from numba.extending import intrinsic

from rl import cache_files, locks
from rl.jit import ahead, disk, lowering, parts
from rl.origin import sources
from rl.signatures import signature

_compile_seconds = 0.0  # that this process has spent on compiling, or on loading machine code
_by_symbol: dict[str, Unit] = {}


@cache
def announce() -> None:
    print("Compiling to machine code. This takes a few seconds the first time.", file=sys.stderr)


on_compile: Callable[[], None] = announce


def clock() -> float:
    """Seconds, on a clock that stands still while code is compiled."""
    return time.perf_counter() - _compile_seconds


class Unit:
    """An entry takes the address of the parts that are `held`, and then a tuple of `args`."""

    def __init__(self, function: Any, held: Any, args: tuple[Any, ...]) -> None:
        self.function, self.held, self.args = function, held, args
        name = f"{function.__module__}.{function.__qualname__}"
        self.symbol = f"tdlab_{sources.digest(f'{name}{held}{args}')}"
        self.path = disk.path_of(self.symbol, function, (held, *args))
        self._code: Any = None
        self._submitted = False

    def __reduce__(self) -> Any:
        name = f"{self.function.__module__}:{self.function.__qualname__}"
        return _named, (name, self.held, self.args)

    def code(self) -> Any:
        global _compile_seconds
        began = clock()
        with global_compiler_lock:
            self._code = self._code or self._load() or self.make() or self._load()
        _compile_seconds = time.perf_counter() - began  # which counts a nested compilation once
        return self._code

    def compile_ahead(self) -> None:
        """Have another core compile it meanwhile."""
        ours = disk.is_ours(self.function, (self.held, *self.args))
        if ours and self.path and not (self._code or self._submitted):
            self._submitted = True
            ahead.submit(self)

    def _load(self) -> Any:
        if not (data := cache_files.read(self.path)):
            return None
        rtsys.initialize(cpu_target.target_context)
        return compiler.CompileResult._rebuild(cpu_target.target_context, *pickle.loads(data))

    def make(self, wait: bool = True) -> Any:
        """Its code, or None if another process has compiled it, or is doing so and not `wait`."""
        on_compile()
        with ExitStack() as stack:
            with suppress(OSError):  # a read-only or full disk only costs time
                if self.path:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    while not (lock := locks.lock(self.path.with_suffix(".lock"), wait=False)):
                        if not wait:
                            return None
                        ahead.work()
                    stack.enter_context(lock)
                    ahead.withdraw(self)
            if not (self._code or cache_files.read(self.path)):
                with global_compiler_lock:
                    self._code = self._store(self._compile())
            return self._code

    def _compile(self) -> Any:
        library = lowering.Optimized(cpu_target.target_context.codegen(), self.symbol)
        library.enable_object_caching()
        if self.held is None:
            return lowering.translate(self.function, self.args, self.returns, library)
        kinds = types.int64, types.BaseTuple.from_types(self.args)
        return lowering.translate(self._entry(), kinds, None, library, for_python=True)

    def _entry(self) -> Any:
        held, kinds = self.held, (*self.held, *self.args)
        result, emit_call = callee(self.function, kinds, inline=False)

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            address = builder.inttoptr(args[0], cgutils.voidptr_t)
            values = [
                parts.load_member(context, builder, held, address, i) for i in range(len(held))
            ]
            values += cgutils.unpack_tuple(builder, args[1], len(self.args))
            return emit_call(context, builder, values)

        @intrinsic
        def call(_: Any, address: Any, rest: Any) -> Any:
            return result(address, rest), emit

        def entry(address: int, rest: Any) -> Any:
            return call(address, rest)

        entry.__qualname__ = f"{self.function.__qualname__}_{self.symbol}"  # names the machine code
        return entry

    def _store(self, code: Any) -> Any:
        code.library._ensure_finalized()
        for env in code._find_referenced_environments():  # which `print` needs; loading does this
            code.library.codegen.set_env(env.env_name, env)
        if self.path and not code.library.has_dynamic_globals:
            cache_files.write(self.path, serialize.dumps(code._reduce()))
        return code

    @cached_property
    def returns(self) -> Any:
        """From the annotation, so that a caller can be compiled first."""
        return _declared(signature(self.function).return_annotation)

    @cached_property
    def finder(self) -> Callable[[], int]:
        """Is built into its callers, where it must also work in a later process."""
        _by_symbol[self.symbol] = self
        return partial(_address, self.symbol, serialize.dumps(self) if self.path else b"")

    def emit_call(self, context: Any, builder: Any, args: Any) -> Any:
        address = lowering.emit_address(context, builder, f"slot_{self.symbol}", self.finder)
        kind = context.call_conv.get_function_type(self.returns, self.args)
        callee = builder.bitcast(address, kind.as_pointer())
        status, value = context.call_conv.call_function(
            builder, callee, self.returns, self.args, args
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return value


def callee(function: Any, kinds: tuple[Any, ...], inline: bool) -> tuple[Any, Callable[..., Any]]:
    """The type of its result, and what emits a call of it."""
    if not hasattr(function, "sharing"):
        lowered = lowering.lower(function, kinds, inline)
        return lowered.signature.return_type, partial(lowering.emit_call, lowered)
    shared = unit(function, None, kinds)
    if function.sharing == "ahead":
        shared.compile_ahead()
    return shared.returns, shared.emit_call


def _declared(hint: Any) -> Any:
    if hint is None:
        return types.none
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types(list(map(_declared, get_args(hint))))
    return get_args(hint)[1] if get_origin(hint) is Annotated else as_numba_type(hint)


def unit(function: Any, held: Any, args: tuple[Any, ...]) -> Unit:
    """`held` is None for a shared one."""
    return _unit(getattr(function, "function", function), held, args)


def _address(symbol: str, pickled: bytes) -> int:
    code = (_by_symbol.get(symbol) or pickle.loads(pickled)).code()
    return int(code.library.get_pointer_to_function(code.fndesc.llvm_func_name))


def _named(name: str, held: Any, args: tuple[Any, ...]) -> Unit:
    return unit(pkgutil.resolve_name(name), held, args)


_unit = cache(Unit)
