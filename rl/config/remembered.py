"""What Hydra composed before from the same files, since composing is most of a short call."""

import pickle
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import hydra
import omegaconf

from rl import cache_files
from rl.config.precedence import File
from rl.config.tree import Config
from rl.origin import sources

# With these, the result may depend on more than the files that were merged.
_OPEN_ENDED = re.compile(
    rb"\bhydra\b|\boptional\b|\bdefaults\b.*\$\{|\$\{.*\bdefaults\b", re.DOTALL
)
SETTLED_SECONDS = 2  # a file that changed more lately may have changed while it was read


class Composed(NamedTuple):
    overrides: list[str]  # of groups, as Hydra was given them
    config: Config  # with Hydra's own keys
    files: list[File]


def recall(request: str, dirs: Sequence[Path]) -> Composed | None:
    if not (data := cache_files.read(_path(request, dirs))):
        return None
    composed, texts = pickle.loads(data)
    return composed if _texts(composed, dirs) == texts else None


def remember(request: str, dirs: Sequence[Path], composed: Composed) -> None:
    texts = _texts(composed, dirs)
    from_files = {name for name, _ in texts} == {file.path for file in composed.files}
    changed = max((Path(path).stat().st_mtime for _, path in texts), default=0)
    plain = not any(map(_OPEN_ENDED.search, texts.values()))
    if from_files and plain and changed < time.time() - SETTLED_SECONDS:
        cache_files.write(_path(request, dirs), pickle.dumps((composed, texts)))


def _path(request: str, dirs: Sequence[Path]) -> Path:
    code = sorted(sources.trace(["rl.config.compose"]).digests.items())
    key = request, dirs, hydra.__version__, omegaconf.__version__, code
    return cache_files.folder() / f"{sources.digest(repr(key))}.tdlab"


def _texts(composed: Composed, dirs: Sequence[Path]) -> dict[tuple[str, str], bytes]:
    """In every folder, since a new file may hide an old one."""
    names = [file.path for file in composed.files]
    paths = [(x, folder / f"{x.removesuffix('.yaml')}.yaml") for x in names for folder in dirs]
    return {(name, str(path)): path.read_bytes() for name, path in paths if path.is_file()}
