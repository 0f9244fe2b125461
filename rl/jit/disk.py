"""Machine code on disk. numba's own cache misses changes to callees, and is unsafe to share."""

import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils, types
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from platformdirs import user_cache_dir

from rl.origin import module_state, sources


class Cache(caching.NullCache):
    """A file for each entry, signature and version of all the source that it can reach."""

    needs: ClassVar[dict[str, Callable[[], None]]] = {}  # what defines each shared symbol

    def __init__(self, name: str, function: Any, held: tuple[Any, ...]) -> None:
        self.name, self.function, self.held = name, function, held
        self.paths: dict[Any, Path | None] = {}

    def path(self, sig: Any) -> Path | None:
        args = tuple(sigutils.normalize_signature(sig)[0])
        if args not in self.paths:
            owners = [self.function, *_classes(self.held + args)]
            modules = {"rl.jit", *(each.__module__ for each in owners)}
            code = sources.trace(modules)
            texts = sorted((name, path.read_bytes()) for name, path in code.files.items())
            constants = [_constants(name) for name in sorted(sources.users(code.files))]
            host = cpu_target.target_context.codegen().magic_tuple()
            build = numba.__file__, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
            key = sources.digest(repr((self.name, args, texts, constants, host, build)))
            folder = Path(numba.config.CACHE_DIR or user_cache_dir("tdlab"))
            # Code that was edited after its import must not be stored under the new hash, and
            # what a function defines may have values built in that no source shows.
            known = code.is_fresh() and modules <= code.files.keys()
            known &= not any("<locals>" in each.__qualname__ for each in owners)
            self.paths[args] = folder / f"{key}.jit" if known else None
        return self.paths[args]

    def read(self, sig: Any) -> bytes:
        """Empty unless it is there and whole."""
        if path := self.path(sig):
            with suppress(OSError):
                data = path.read_bytes()
                return data[4:] if data[:4] == _checksum(data[4:]) else b""
        return b""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if not (data := self.read(sig)):
            return None
        needs, data = pickle.loads(data)
        for define in needs:
            define()
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(data))

    def save_overload(self, sig: Any, result: Any) -> None:
        path = self.path(sig)
        if path is None or result.library.has_dynamic_globals:
            return
        data = serialize.dumps(result._reduce())
        needs = [define for symbol, define in self.needs.items() if symbol.encode() in data]
        data = serialize.dumps((needs, data))
        with suppress(OSError):  # a read-only or full disk only costs time
            (draft := path.with_suffix(f".{os.getpid()}.tmp")).write_bytes(_checksum(data) + data)
            draft.replace(path)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _classes(kinds: Iterable[Any]) -> Iterator[type]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple):
            yield from _classes(kind)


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
