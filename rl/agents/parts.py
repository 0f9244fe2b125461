"""A user's own part of an agent: compiled if it can be, and called as Python if not."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from rl import jit
from rl.agents.proxy import Proxy
from rl.errors import InputError, cause
from rl.origin import sources
from rl.signatures import signature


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
    wanted = [  # a number as a default makes it a key of the part's own
        name
        for name, each in signature(factory).parameters.items()
        if not isinstance(each.default, int | float)
    ]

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
