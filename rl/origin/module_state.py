"""What the user's modules hold that their source does not show: data and assigned values.

A script may set `settings.SIZE = 7` in a module that it imported. Workers import that module anew,
so such values are found here and travel with the script.
"""

import hashlib
import json
import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from rl.origin import reads, sources

_PLAIN = str, bytes, int, float, complex, np.generic, Path, type(None)
_baselines: dict[Any, dict[str, str]] = {}  # by module object: what no script has touched
_assigned: dict[Any, set[str]] = {}
_arrivals: dict[Any, dict[str, str]] = {}  # the user's other modules, as this command found them


def values(module: Any) -> dict[str, Any]:
    """Its plain data by dotted name: globals, and the attributes of its classes and objects."""
    found = {}
    for name, value in list(vars(module).items()):
        found[name] = value
        home = getattr(value if isinstance(value, type) else type(value), "__module__", None)
        if home == module.__name__ or isinstance(value, SimpleNamespace):
            found |= {f"{name}.{k}": x for k, x in getattr(value, "__dict__", {}).items()}
    return {k: x for k, x in found.items() if "__" not in k and "._" not in k and _is_plain(x)}


def _is_plain(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list | tuple | set | frozenset):
        inner = value.items() if isinstance(value, dict) else value
        return depth < 10 and all(_is_plain(each, depth + 1) for each in inner)
    return isinstance(value, _PLAIN) or (isinstance(value, np.ndarray) and value.dtype != object)


def fingerprint(value: Any) -> str:
    if isinstance(value, np.ndarray):
        text = f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, dict | list | tuple | set | frozenset):
        inner = list(map(fingerprint, value.items() if isinstance(value, dict) else value))
        text = repr(sorted(inner) if isinstance(value, set | frozenset) else inner)
    else:
        text = repr(value)
    return sources.digest(text)


def fingerprints(module: Any) -> dict[str, str]:
    return {name: fingerprint(value) for name, value in values(module).items()}


@lru_cache(maxsize=1)
def _imported(_identities: tuple[int, ...]) -> list[ModuleType]:
    """The user's modules. They are looked for again only when `sys.modules` has changed."""
    return list(sources.users_modules(list(sys.modules)))


@contextmanager
def command() -> Iterator[None]:
    """What changes between commands is the script's doing, and during one the module's own."""
    _arrivals.clear()
    for module in _imported(tuple(map(id, list(sys.modules.values())))):
        if module not in _baselines:
            _arrivals[module] = fingerprints(module)
    for module, before in _baselines.items():
        _assigned[module] |= {k for k, x in fingerprints(module).items() if before.get(k) != x}
    try:
        yield
    finally:
        _baselines.update({module: fingerprints(module) for module in _baselines})


def inspect(names: Iterable[str]) -> tuple[set[Path], dict[str, Any]]:
    """The files that these modules read as they are imported, and what a script assigned."""
    modules = {name: sys.modules[name] for name in names if name in sys.modules}
    unknown = {name: module for name, module in modules.items() if module not in _baselines}
    fresh = _import_elsewhere(sorted(name for name in unknown if unknown[name] in _arrivals))
    for name, module in unknown.items():
        _baselines[module] = now = _arrivals.get(module) or fingerprints(module)
        paths, pristine = fresh.get(name, ((), now))
        reads.by_module[name] |= set(map(Path, paths))
        _assigned[module] = {key for key in now if pristine.get(key) != now[key]}
    assigned = {
        f"{name}:{key}": value
        for name, module in sorted(modules.items())
        if _assigned[module]
        for key, value in sorted(values(module).items())
        if key in _assigned[module]
    }
    return {path for name in modules for path in reads.by_module[name]}, assigned


def assign(assigned: dict[str, Any]) -> None:
    for name, value in assigned.items():
        module, _, path = name.partition(":")
        owner, _, leaf = path.rpartition(".")
        holder = pkgutil.resolve_name(f"{module}:{owner}")
        old = getattr(holder, leaf, None)
        if isinstance(old, dict) and isinstance(value, dict):  # others may hold it too
            old.clear()
            old.update(value)
        elif isinstance(old, list) and isinstance(value, list):
            old[:] = value
        else:
            (setattr if isinstance(holder, type) else object.__setattr__)(holder, leaf, value)


def _import_elsewhere(names: list[str]) -> dict[str, Any]:
    if not names:
        return {}
    env = os.environ | {"PYTHONPATH": os.pathsep.join(path or str(Path.cwd()) for path in sys.path)}
    words = [sys.executable, "-P", "-m", __name__, *names]
    done = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    return json.loads(done.stdout or "{}")


if __name__ == "__main__":
    answer, found = os.fdopen(os.dup(1), "w"), {}
    os.dup2(2, 1)  # the modules may print
    reads.start()
    for name in sys.argv[1:]:
        with suppress(Exception):
            pristine = fingerprints(pkgutil.resolve_name(f"{name}:"))
            found[name] = list(map(str, reads.inputs(reads.by_module[name]))), pristine
    print(json.dumps(found), file=answer, flush=True)
