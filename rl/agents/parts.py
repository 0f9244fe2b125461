"""A user's own part of an agent: compiled if it can be, and called as Python if not."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from rl import jit, state
from rl.errors import InputError, cause
from rl.origin import sources


class Proxy:
    """Stands for a part in an agent that runs as Python."""

    def __init__(self, part: Any, methods: Any, why_slow: str | None = None) -> None:
        self.part, self.methods, self.why_slow = part, methods, why_slow

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        if name in state.LOGS:  # `state.members` reaches the part itself
            raise AttributeError(name)
        return getattr(own["methods"] if hasattr(own["methods"], name) else own["part"], name)

    def inner_parts(self) -> list[Any]:
        return [self.part]

    def state_dict(self) -> Any:
        with suppress(state.Unsaveable):
            return state.snapshot(self.part)
        return {name: _saved(x) for name, x in _attributes(self.part).items() if _is_state(x)}

    def load_state_dict(self, saved: Any) -> None:
        if hasattr(self.part, "load_state_dict"):
            self.part.load_state_dict(saved)
            return
        for name, value in saved.items():
            old = getattr(self.part, name, None)
            if isinstance(old, np.random.Generator) or isinstance(self.part, tuple):
                _restore(old, value)
            else:
                setattr(self.part, name, value)


def _attributes(part: Any) -> dict[str, Any]:
    return part._asdict() if hasattr(part, "_asdict") else vars(part)


def _is_state(value: Any) -> bool:
    return isinstance(
        value, np.ndarray | np.generic | np.random.Generator | float | int | list | dict | set
    )


def _saved(value: Any) -> Any:
    return state.snapshot(value) if isinstance(value, np.random.Generator) else value


def _restore(old: Any, value: Any) -> None:
    if isinstance(old, list):
        old[:] = value
    elif isinstance(old, dict | set):
        old.clear()
        old.update(value)
    elif state.can_change(old):
        state.restore(old, value)


def called_compiled(part: Any, *methods: str) -> Any:
    """For a part whose agent runs as Python."""
    return Proxy(part, jit.bind_methods(part, *methods)) if jit.compilable(part) else part


def build(
    key: str,
    factory: Any,
    supplied: dict[str, Any],
    examples: dict[str, tuple[Any, ...]],
    needs: Callable[[Iterable[bool]], bool] = all,
    check: Callable[[Any], None] = lambda _: None,
) -> Any:
    """`factory` gets those of `supplied` that it names. `examples` are arguments, by method."""
    factory = sources.load(factory) if isinstance(factory, str) else factory
    wanted = inspect.signature(factory).parameters

    def make(**changes: Any) -> Any:
        made = factory(**{name: x for name, x in (supplied | changes).items() if name in wanted})
        if not hasattr(made, "_replace"):
            return made
        # An array given as a field's default would be shared with every other run.
        shared = [k for k, x in made._field_defaults.items() if getattr(made, k) is x]
        return made._replace(
            **{k: x.copy() for k in shared if isinstance(x := getattr(made, k), np.ndarray)}
        )

    probe = make(rng=np.random.default_rng(0))  # trying a part may change it
    name = type(probe).__qualname__
    if not needs(hasattr(probe, method) for method in examples):
        raise InputError(
            f"{key}: {name} needs {(' and ' if needs is all else ' or ').join(examples)}"
        )
    calls = {method: args for method, args in examples.items() if hasattr(probe, method)}
    for method, args in calls.items():
        getattr(probe, method)(*args)
    check(probe)
    part, reason = make(), _why_not_compiled(probe, calls)
    return Proxy(part, part, f"{name} runs as Python, because {reason}") if reason else part


def _why_not_compiled(part: Any, calls: dict[str, tuple[Any, ...]]) -> str | None:
    if not jit.is_part(type(part)):
        return "it is not a NamedTuple marked @rl.jit.part"
    if odd := [name for name, value in part._asdict().items() if not jit.compilable(value)]:
        return f"its {odd[0]} is not an array, a number or a part"
    try:
        for method, args in calls.items():
            jit.bind(getattr(type(part), method), part)(*args)
    except NumbaError as error:
        return f"numba cannot compile it: {cause(error)}"
    return None
