"""Classes, functions and Gymnasium ids that only the user's script or notebook knows.

Workers cannot import them, so they travel as a pickle. Every run uses a copy loaded from it,
which leaves the user's own objects as they are.
"""

import dis
import hashlib
import io
import pickle
import random
import sys
import types
from annotationlib import ForwardRef
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from msgspec import Meta

from rl.errors import InputError
from rl.jit import is_part, part
from rl.origin import module_state, sources
from rl.signatures import quote_annotations, signature

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_keys: dict[type, tuple[str, str, int]] = {}
_classes: dict[tuple[str, str, int], type] = {}
_STORE_LINE = "STORE_NAME", "__firstlineno__"  # in the body of a class
_UNHASHED = {"__doc__", "__dict__", "__weakref__", "__firstlineno__", "_abc_impl", "__slotnames__"}
_UNHASHED |= {"__annotate_func__", "__annotations_cache__", "__classdictcell__"}


@dataclass(frozen=True)
class Script:
    data: bytes = b""
    digest: str = ""  # of the code and the values that it reads, without comments and positions
    modules: frozenset[str] = frozenset()  # those that it imports from
    settings: bytes = b""

    def objects(self) -> dict[str, Any]:
        return _load(self.data) if self.data else {}

    @property
    def assigned(self) -> dict[str, Any]:
        """What the script set in the user's modules, by MODULE:NAME."""
        return pickle.loads(self.settings) if self.settings else {}

    def with_assigned(self, assigned: dict[str, Any]) -> Script:
        if not assigned:
            return self
        digest = sources.digest(self.digest + module_state.fingerprint(assigned))
        return replace(self, digest=digest, settings=pickle.dumps(assigned))

    def to_bytes(self) -> bytes:
        fields = self.data, self.digest, sorted(self.modules), self.settings
        return pickle.dumps(fields) if self.digest else b""


def gather(objects: dict[str, Any]) -> Script:
    if not objects:
        return Script()
    walk, file = _Walk(), io.BytesIO()
    # Annotations written as text need the script's globals, which stay behind.
    signatures = {name: signature(each) for name, each in objects.items() if callable(each)}
    try:
        walk.add(objects)
        digest = walk.hash.hexdigest()[:16]
        _Pickler(file).dump((objects, signatures, walk.classes, digest))
    except Exception as error:
        raise InputError(
            f"{', '.join(objects)} cannot be sent to a worker ({error}); "
            "make that object in the constructor, or move the class into a module"
        ) from None
    return Script(file.getvalue(), digest, frozenset(walk.modules))


def recall(path: Path, python: str) -> Script:
    """Pickled code runs only on the Python that wrote it. Elsewhere its names must be defined."""
    if python != PYTHON or not path.exists():
        return Script()
    try:
        data, digest, modules, settings = pickle.loads(path.read_bytes())
    except Exception as error:  # junk may raise anything
        raise InputError(f"cannot load {path} ({error}); run its command again") from None
    return Script(data, digest, frozenset(modules), settings)


def key_of(value: Any) -> Any:
    """A name for a loaded class that holds in every process, or None."""
    return _keys.get(value) if isinstance(value, type) else None


def class_of(key: Any) -> type:
    return _classes[key]


@cache
def _load(data: bytes) -> dict[str, Any]:
    objects, signatures, classes, digest = pickle.loads(data)
    for i, cls in enumerate(classes):
        _keys[cls] = key = "script", digest, i
        _classes[key] = part(cls) if is_part(cls) else cls
    for name, found in signatures.items():
        if not _is_importable(objects[name]):
            objects[name].__signature__ = found
    return objects


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Meta | ForwardRef) or _is_own_cache(value):
            return _reduce(value)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # Without its tracking id, loading makes a new class and does not overwrite this one.
            build, (*arguments, _, extra), *rest = reduced
            return build, (*arguments, None, extra), *rest
        return reduced


def _reduce(value: Any) -> Any:
    if isinstance(value, ForwardRef):  # it holds all of the script's globals
        return ForwardRef, (value.__forward_arg__,)
    if isinstance(value, Meta):  # as in `Probability`
        return partial(Meta, **dict(value.__rich_repr__())), ()
    if _is_own_cache(value):
        return _cached, (value.__wrapped__, value.cache_parameters())
    special = _Pickler.dispatch_table.get(type(value))
    reduced = special(value) if special else value.__reduce_ex__(4)
    if isinstance(reduced, str) and getattr(value, "__module__", None) == "__main__":
        raise pickle.PicklingError(f"{reduced} is pickled by its name alone")
    return reduced


def _is_own_cache(value: Any) -> bool:
    return type(value) is type(_load) and not _is_importable(value)


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _is_importable(value: Any) -> bool:
    name = getattr(value, "__module__", None)
    found = None if name == "__main__" else sys.modules.get(name or "")
    for word in getattr(value, "__qualname__", "?").split("."):
        found = getattr(found, word, None)
    return found is value


class _Walk:
    """Hashes objects by what they do. A pickle's bytes also vary with lines, cells and chance."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.classes: list[type] = []
        self.modules: set[str] = set()
        self.seen: dict[int, tuple[int, Any]] = {}
        self.named = 0  # so that an object which comes again is told from another that does

    def add(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            self.hash.update(f"{value!r},".encode())
        elif isinstance(value, tuple) or id(value) not in self.seen:
            self.seen[id(value)] = self.named, value
            self.named += not isinstance(value, tuple)
            for inner in self._contents(value):
                self.add(inner)
        else:
            self.hash.update(b"#%d" % self.seen[id(value)][0])
        self.hash.update(b";")

    def _contents(self, value: Any) -> Iterator[Any]:
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
            yield value.__name__
        elif callable(value) and _is_importable(value):
            self.modules.add(value.__module__)
            yield value.__module__, value.__qualname__
        elif isinstance(value, type):
            yield value.__qualname__
            if value.__module__ != "builtins":
                self.classes.append(value)
                yield value.__bases__
                yield from [item for item in vars(value).items() if item[0] not in _UNHASHED]
        elif isinstance(value, types.FunctionType):
            yield from self._function(value)
        elif isinstance(value, types.CodeType):
            # By value, since a docstring would shift the numbers of the constants.
            steps = [(step.opname, step.argval) for step in dis.get_instructions(value)]
            yield [step for step, then in pairwise([*steps, None]) if then != _STORE_LINE]
            yield value.co_varnames
        elif isinstance(value, np.ndarray) and value.dtype != object:
            self.hash.update(value.tobytes())
            yield value.shape, value.dtype.str
        elif type(value) in (dict, list, tuple):
            yield from value.items() if isinstance(value, dict) else value
        elif isinstance(value, set | frozenset):
            yield from sorted(value, key=repr)
        elif isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            yield type(value), _seed_of(value)
        else:
            reduced = _reduce(value)
            yield from (list(x) if isinstance(x, Iterator) else x for x in reduced)

    def _function(self, function: Any) -> Iterator[Any]:
        quote_annotations(function)
        code = function.__code__
        yield code, function.__defaults__, function.__kwdefaults__
        yield from (cell.cell_contents for cell in function.__closure__ or ())
        for step in instructions(code):
            if step.opname == "IMPORT_NAME":
                self.modules.add(step.argval)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield _global(function, step.argval)


def _global(function: Any, name: str) -> Any:
    value = function.__globals__.get(name)
    if type(value).__name__ == "lazy_import":  # since Python 3.15; it cannot be pickled
        value = function.__globals__[name] = value.resolve()
    return value


def _seed_of(generator: Any) -> int | None:
    """If a person chose one."""
    bits = getattr(generator, "bit_generator", None)
    entropy = getattr(getattr(bits, "seed_seq", None), "entropy", None)
    return entropy if isinstance(entropy, int) and entropy < 2**64 else None


def instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, types.CodeType):
            yield from instructions(step.argval)
