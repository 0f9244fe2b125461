"""Machine code on disk. numba's own cache misses changes to callees, and is unsafe to share."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.registry import cpu_target

from rl import cache_files
from rl.jit.parts import PartRef
from rl.origin import module_state, sources


def path_of(symbol: str, function: Any, kinds: Iterable[Any]) -> Path | None:
    """A file for each unit and version of all the source that it can reach, if that is known."""
    owners = [function, *_classes(kinds)]
    modules = frozenset({"rl.jit", *(each.__module__ for each in owners)})
    version = (_version if sources.users(modules) else _our_version)(modules)
    # What a function defines may have values built in that no source shows.
    if version is None or any("<locals>" in each.__qualname__ for each in owners):
        return None
    return cache_files.folder() / f"{sources.digest(symbol + version)}.jit"


def is_ours(function: Any, kinds: Iterable[Any]) -> bool:
    return not sources.users(each.__module__ for each in (function, *_classes(kinds)))


def _version(modules: frozenset[str]) -> str | None:
    code = sources.trace(modules)
    texts = sorted((name, path.read_bytes()) for name, path in code.files.items())
    constants = [_constants(name) for name in sorted(sources.users(code.files))]
    host = cpu_target.target_context.codegen().magic_tuple()
    build = numba.__file__, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    # Code that was edited after its import must not be stored under the new hash.
    known = code.is_fresh() and modules <= code.files.keys()
    return sources.digest(repr((texts, constants, host, build))) if known else None


_our_version = cache(_version)  # our modules are imported only once


def _classes(kinds: Iterable[Any]) -> Iterator[type]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple | PartRef):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple | PartRef):
            yield from _classes(kind.types)


def _constants(name: str) -> list[Any]:
    """numba builds in the values of globals and of closures, and whichever kernel a name means."""
    if (module := sys.modules.get(name)) is None:
        return []
    functions = (getattr(value, "__wrapped__", None) for value in list(vars(module).values()))
    cells = [cell for each in functions for cell in getattr(each, "__closure__", None) or ()]
    closed = [module_state.fingerprint(cell.cell_contents) for cell in cells]
    routines = [(k, x) for k, x in vars(module).items() if hasattr(x, "__wrapped__")]
    named = [(k, getattr(x, "__module__", ""), getattr(x, "__qualname__", "")) for k, x in routines]
    return [module_state.fingerprints(module), closed, named]
