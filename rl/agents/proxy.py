"""Stands for a part in an agent that runs as Python."""

import inspect
import pickle
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from rl import jit, state
from rl.core import Spec


class Proxy:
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
        """A plain class without `state_dict` is saved by its attributes."""
        with suppress(state.Unsaveable):
            return state.snapshot(self.part)
        attributes = self.part._asdict() if hasattr(self.part, "_asdict") else vars(self.part)
        fixed = (
            name for name, x in attributes.items() if isinstance(x, Spec) or inspect.isroutine(x)
        )
        return {
            "attributes": {
                name: _saved(attributes[name]) for name in sorted(attributes.keys() - set(fixed))
            }
        }

    def load_state_dict(self, saved: Any) -> None:
        if hasattr(self.part, "load_state_dict") or "attributes" not in saved:
            state.restore(self.part, saved)
            return
        for name, (pickled, value) in saved["attributes"].items():
            old = getattr(self.part, name, None)
            if not pickled:
                state.restore(old, value)
            elif isinstance(self.part, tuple):
                _overwrite(old, pickle.loads(value))
            else:
                setattr(self.part, name, pickle.loads(value))


def _saved(value: Any) -> tuple[bool, Any]:
    """What others may hold too is restored in place."""
    if isinstance(value, np.random.Generator) or jit.is_part(type(value)):
        return False, state.snapshot(value)
    try:
        return True, np.frombuffer(cloudpickle.dumps(value), np.uint8)
    except Exception as error:  # a user's objects refuse in many ways
        raise state.Unsaveable(str(error)) from error


def _overwrite(old: Any, new: Any) -> None:
    if state.is_array_state(old):
        old[...] = new
    elif hasattr(old, "clear"):
        old.clear()
        (old.extend if hasattr(old, "extend") else old.update)(new)
    elif hasattr(old, "__dict__"):
        vars(old).update(vars(new))


def called_compiled(part: Any, *methods: str) -> Any:
    return Proxy(part, jit.bind_methods(part, *methods)) if jit.compilable(part) else part
