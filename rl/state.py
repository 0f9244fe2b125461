"""One walk that saves and restores any part, or a plain class that has `state_dict`."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

LOGS = "scalars", "histograms"
# The latest run's, since finding them at each log point would double a short run's time.
_loggers: dict[str, tuple[Sequence[Any], list[Any]]] = {}


class Unsaveable(Exception):
    """This object's state cannot be captured, so its run can only start again."""


def snapshot(value: Any) -> Any:
    """Nested dicts of what can change. Arrays are shared with `value`, not copied."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.ndarray):
        return value
    if hasattr(value, "_fields"):
        return {
            name: snapshot(each) for name, each in zip(value._fields, value) if can_change(each)
        }
    raise Unsaveable(f"{type(value).__qualname__} has no state_dict")


def restore(value: Any, state: Any) -> None:
    """Load a snapshot, or any subset of one, in place."""
    if hasattr(value, "load_state_dict"):
        value.load_state_dict(state)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, np.ndarray):
        value[...] = state
    else:
        for name, inner in state.items():
            restore(getattr(value, name), inner)


def n_bytes(state: Any) -> int:
    """Of the arrays and tensors in a snapshot."""
    if isinstance(state, dict | list | tuple):
        return sum(map(n_bytes, state.values() if isinstance(state, dict) else state))
    return int(getattr(state, "nbytes", 0))


def learned(agent: Any) -> Any:
    """What a finished run keeps: the dotted paths in `agent.keep`, or else all of its state."""
    state = snapshot(agent)
    kept: dict[str, Any] = {}
    for path in getattr(agent, "keep", ()):
        source, target = state, kept
        *parents, leaf = path.split(".")
        for name in parents:
            source, target = source[name], target.setdefault(name, {})
        target[leaf] = source[leaf]
    return kept or state


def members(value: Any) -> Iterator[Any]:
    """This object and its parts, however deep, without their arrays and numbers."""
    yield value
    inner = value if hasattr(value, "_fields") else ()
    for member in value.inner_parts() if hasattr(type(value), "inner_parts") else inner:
        if not isinstance(member, int | float | np.ndarray | np.generic | np.random.Generator):
            yield from members(member)


def modules(value: Any) -> set[str]:
    """The modules that define this object and its parts."""
    return {type(member).__module__ for member in members(value)}


def logged(kind: str, parts: Sequence[Any], clock: Any) -> dict[str, Any]:
    """What the parts' methods of this name give, with each part asked once."""
    asked, methods = _loggers.get(kind, ((), []))
    if len(asked) != len(parts) or not all(map(operator.is_, asked, parts)):
        distinct = {id(each): each for part in parts for each in members(part)}.values()
        methods = [getattr(each, kind) for each in distinct if hasattr(each, kind)]
        _loggers[kind] = parts, methods
    found: dict[str, Any] = {}
    for method in methods:
        found |= method(clock)
    return found


def is_array_state(value: Any) -> bool:
    return isinstance(value, np.ndarray) and can_change(value)


def can_change(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    return not isinstance(value, int | float | np.generic)
