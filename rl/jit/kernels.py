"""Kernels and methods, and how compiled code calls them."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from typing import Any

import numba
from numba.core import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, lower_getattr_generic

from rl.jit.entries import entry_for
from rl.jit.parts import PartRef, is_part, load_member
from rl.jit.units import callee


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use."""
    return function if numba.config.DISABLE_JIT else _Kernel(function)  # type: ignore[return-value]


def reordering_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel that may add in any order, which lets its sums be vectorised."""
    function.reorders = True  # type: ignore[attr-defined]
    return kernel(function)


def shared[F: Callable[..., Any]](function: F) -> F:
    """For a large method, whose machine code all callers share.

    Another core compiles it while its caller is compiled, so its result's annotation must be exact.
    """
    function.sharing = "ahead"  # type: ignore[attr-defined]
    return function


def shared_kernel[F: Callable[..., Any]](function: F) -> F:
    return kernel(shared(function))


def optional[F: Callable[..., Any]](function: F) -> F:
    """Like `shared`, for what many runs never call. It is compiled only once one does."""
    function.sharing = "on call"  # type: ignore[attr-defined]
    return function


def optional_kernel[F: Callable[..., Any]](function: F) -> F:
    return kernel(optional(function))


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function

    @cached_property
    def _numba_type_(self) -> Any:
        return types.Function(_template(self.function, False))

    @cached_property
    def entry(self) -> Any:
        return entry_for(self.function, types.Tuple(()))

    def __call__(self, *args: Any) -> Any:
        return self.entry(0, *args)

    def __reduce__(self) -> Any:
        found = getattr(sys.modules.get(self.__module__), self.function.__name__, None)
        importable = found is self and self.__module__ != "__main__"
        return self.function.__name__ if importable else (kernel, (self.function,))


@cache
def _template(function: Any, is_method: bool) -> Any:
    class Call(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            if keywords:
                return None
            kinds = *((self.this,) if is_method else ()), *map(types.unliteral, args)
            found = callee(function, kinds, is_method)[0](*kinds)
            return found.replace(args=found.args[1:], recvr=self.this) if is_method else found

    @lower_builtin(function, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if len(args) < len(signature.args):  # numba leaves out a part that has no fields
            args = context.get_constant_null(signature.args[0]), *args
        return callee(function, signature.args, is_method)[1](context, builder, args)

    cpu_target.target_context.refresh()
    return Call


@infer_getattr
class _Methods(AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, kind: Any, name: str) -> Any:
        method = vars(kind.instance_class).get(name)
        if is_part(kind.instance_class) and inspect.isfunction(method):
            return types.BoundFunction(_template(method, True), kind)


@infer_getattr
class _Members(_Methods):
    key = PartRef

    def generic_resolve(self, kind: Any, name: str) -> Any:
        fields = dict(zip(kind.instance_class._fields, kind.types))
        return fields[name] if name in fields else super().generic_resolve(kind, name)


@lower_getattr_generic(PartRef)
def _field(context: Any, builder: Any, kind: Any, address: Any, name: str) -> Any:
    return load_member(context, builder, kind, address, kind.instance_class._fields.index(name))
