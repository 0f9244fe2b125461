"""Which source files some modules depend on, and a hash of each that ignores its formatting."""

import ast
import hashlib
import importlib.util
import json
import pkgutil
import re
import site
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from rl import cache_files
from rl.origin import reads, syntax

PACKAGE = Path(__file__).parents[1]
# Our own code also imports plumbing, whose version cannot change a result.
_NUMERICAL = {"numpy", "numba", "scipy", "torch", "gymnasium"}
# These only check, explain, guess or look things up. What they make of a config is recorded.
_PLUMBING = {"rl.errors", "rl.locks", "rl.config.schema", "rl.config.tree"}
_PLUMBING |= {"rl.cache_files", "rl.cores", "rl.jit.ahead", "rl.jit.disk"}
_PLUMBING |= {"rl.origin.reads", "rl.origin.sources", "rl.origin.module_state", "rl.training.cost"}
_SITES = *site.getsitepackages(), site.getusersitepackages()
_LIBRARIES = *_SITES, sysconfig.get_path("stdlib")
_OWN_TEXT = Path(__file__).read_bytes() + Path(syntax.__file__).read_bytes()
_STARTED = time.time()
_IMPORTED_EARLIER = frozenset(sys.modules)
_loaded: set[str] = set()  # the user's modules that we imported
_stamps: dict[Path, int | None] = {}  # when those, and the files that they read, last changed
_traced: set[str] = set()
_read_by: dict[str, set[Path]] = {}  # by config; a second build may find the data in a cache


class Code(NamedTuple):
    files: dict[str, Path]  # by module
    digests: dict[str, str]  # by module, for those that can change a result
    libraries: set[str]  # installed packages, which count by their version

    def is_fresh(self) -> bool:
        """Whether the code that this process holds, or would import, is surely that on disk."""
        return all(
            path.stat().st_mtime < _STARTED and (is_ours(name) or name not in _IMPORTED_EARLIER)
            for name, path in self.files.items()
        )


def shipped(name: str) -> Path:
    """A wheel holds conf/ and experiments/ inside the package, and a checkout beside it."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def is_ours(module: str) -> bool:
    return module.startswith("rl.") or module == "rl"


def users(modules: Iterable[str]) -> list[str]:
    return [name for name in modules if not is_ours(name)]


def homes(config_dirs: Iterable[Path]) -> list[Path]:
    """The user's modules live where the command is typed, or beside their configs."""
    return [Path.cwd(), *(home for folder in config_dirs for home in (folder, folder.parent))]


def search(folders: Iterable[str | Path]) -> None:
    """Look for the user's modules there too."""
    sys.path += [name for name in dict.fromkeys(map(str, folders)) if name not in sys.path]


def is_installed(path: Path) -> bool:
    return str(path).startswith(_SITES)


def modules_in(target: str) -> list[str]:
    """Every prefix of a dotted name, since any could be a module."""
    words = target.replace(":", ".").split(".")
    return [".".join(words[:n]) for n in range(1, len(words))]


def load(target: str) -> Any:
    """What a dotted name stands for, from the user's source as it is now."""
    if not is_ours(target) and target not in _traced:
        reads.start()
        _note_loaded(modules_in(target))
        _traced.add(target)
    return pkgutil.resolve_name(target)


@contextmanager
def watch(node: dict[str, Any]) -> Iterator[set[Path]]:
    """Gives the files that the user's code reads meanwhile, for this part of a config."""
    text = repr(node)
    if all(map(is_ours, re.findall(r"'_target_': '([^']*)'", text))) and "id" not in node:
        yield set()
        return
    before = set(sys.modules)
    try:
        with reads.watch(found := _read_by.setdefault(text, set())):
            yield found
    finally:
        _note_loaded(each.__name__ for each in users_modules(sys.modules.keys() - before))


def users_modules(names: Iterable[str]) -> Iterator[ModuleType]:
    """Those among these imported ones that are neither ours nor installed."""
    for name in names:
        module = sys.modules[name]
        path = vars(module).get("__file__") if type(module) is ModuleType else None
        if path and name != "__main__" and not (is_ours(name) or path.startswith(_LIBRARIES)):
            yield module


def _note_loaded(modules: Iterable[str]) -> None:
    found = trace(users(modules)).files
    _loaded.update(users(found))
    remember(found[name] for name in users(found))


def remember(paths: Iterable[Path]) -> None:
    for path in paths:
        _stamps.setdefault(path, _stamp(path))


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def forget_edited() -> None:
    """So that a notebook imports the user's modules again after an edit to them or their data."""
    importlib.invalidate_caches()
    if any(_stamp(path) != then for path, then in _stamps.items()):
        for name in _loaded:
            sys.modules.pop(name, None)
        for known in _loaded, _stamps:
            known.clear()
    _traced.clear()


def _drop_stale_bytecode(source: Path) -> None:
    """Python misses an edit that keeps a file's size and the second of its last change."""
    compiled = Path(importlib.util.cache_from_source(str(source)))
    with suppress(OSError):
        if compiled.stat().st_mtime_ns <= source.stat().st_mtime_ns:
            compiled.unlink()


def trace(roots: Iterable[str]) -> Code:
    """Follow imports from `roots`, without running any of them."""
    roots = frozenset(roots)
    if not users(roots) and (code := _trace_ours(roots)).is_fresh():
        return code
    return _trace(roots)


def _trace(roots: frozenset[str]) -> Code:
    code = Code({}, {}, set())
    waiting, seen = list(roots), {"rl", "__main__"}
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        spec = _find_ours(name) if is_ours(name) else _find(top)
        if spec and not is_ours(name):
            if _is_library(spec):
                code.libraries.add(top)
                continue
            spec = _find(name)
            waiting.append(name.rpartition(".")[0] or name)  # its package's __init__ runs too
        if spec and spec.origin and spec.origin.endswith(".py"):
            if is_ours(name) and spec.submodule_search_locations and name != "rl.jit":
                continue  # our other packages' __init__ files hold no logic
            code.files[name] = path = Path(spec.origin)
            _drop_stale_bytecode(path)
            found, imports = _read(path.read_bytes(), spec.parent or "", is_ours(name))
            if name not in _PLUMBING:
                code.digests[name] = found
            waiting += imports
    return code


def _find(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    package = _find(parent)
    if package is None or package.submodule_search_locations is None:
        return None
    finders = filter(None, map(pkgutil.get_importer, package.submodule_search_locations))
    return next(filter(None, (finder.find_spec(name) for finder in finders)), None)


_find_ours, _trace_ours = cache(_find), cache(_trace)


def _is_library(top: ModuleSpec) -> bool:
    """Installed by pip or its like, in this environment or elsewhere on the path."""
    place = Path(next(iter(top.submodule_search_locations or [top.origin or ""])))
    return is_installed(place) or (
        place.parent != Path.cwd() and any(place.parent.glob("*.dist-info"))
    )


@cache
def _read(source: bytes, package: str, ours: bool) -> tuple[str, list[str]]:
    """Its digest and its imports. Parsing all of ours would be a sixth of a short command."""
    key = hashlib.sha256(repr((package, ours, sys.version)).encode() + _OWN_TEXT + source)
    if data := cache_files.read(path := cache_files.folder() / f"{key.hexdigest()[:24]}.tdlab"):
        return tuple(json.loads(data))
    cache_files.write(path, json.dumps(found := _parse(source, package, ours)).encode())
    return found


def _parse(source: bytes, package: str, ours: bool) -> tuple[str, list[str]]:
    tree = ast.parse(source)
    statements = list(_statements(tree))
    # What our own code imports inside a function is an option, and a root when it is used.
    imports = [
        name
        for node in (tree.body if ours else statements)
        for name in _imported(node, package)
        if not ours or is_ours(name) or name.partition(".")[0] in _NUMERICAL
    ]
    for node in statements:
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = [each for each in node.exc.args if not _is_text(each)]
    return digest(syntax.dump(_undocumented(tree, statements))), imports


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def digest_with_messages(path: Path, python: str) -> str:
    tree = ast.parse(path.read_bytes())
    return digest(syntax.dump(_undocumented(tree, list(_statements(tree))), python))


def _undocumented(tree: ast.Module, statements: list[ast.AST]) -> ast.Module:
    for node in (tree, *statements):
        documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if documented and ast.get_docstring(node, clean=False) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return tree


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _imported(node: ast.AST, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and (package or not node.level):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        return [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return []
