"""Finds a counter that a task keeps on its class or in a global, where evaluation would move it."""

import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rl.errors import InputError
from rl.origin import sources
from rl.origin.script import instructions


@contextmanager
def refused(layers: Sequence[Any]) -> Iterator[None]:
    """Raises if playing changes a shared number that the task also reads."""
    classes = [cls for layer in layers for cls in type(layer).__mro__]
    methods = [x for cls in classes for x in vars(cls).values() if _is_users_function(x)]
    scopes = {id(method.__globals__): method.__globals__ for method in methods}
    helpers = [x for scope in scopes.values() for x in scope.values() if _is_users_function(x)]
    holders = [*scopes.values(), *map(vars, classes)]
    before = [_numbers(holder) for holder in holders]
    yield
    for holder, numbers in zip(holders, before):
        for name, value in _numbers(holder).items():
            if value != numbers.get(name) and _is_read(name, methods + helpers):
                raise InputError(
                    f"all of its instances share `{name}`, so evaluation would disturb training; "
                    "keep it on `self`, not in a global or on the class"
                )


def _is_users_function(value: Any) -> bool:
    if not inspect.isfunction(value) or sources.is_ours(value.__module__ or ""):
        return False
    return not sources.is_installed(Path(value.__code__.co_filename))


def _numbers(holder: Any) -> dict[str, float]:
    return {name: x for name, x in holder.items() if type(x) in (int, float) and x == x}


def _is_read(name: str, functions: Sequence[Any]) -> bool:
    """Other than to add to it."""
    for function in functions:
        steps = instructions(function.__code__)
        uses = Counter(step.opname[:5] for step in steps if step.argval == name)
        if uses["LOAD_"] > uses["STORE"]:
            return True
    return False
