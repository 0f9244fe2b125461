"""The files that a config names, such as a map. Their text is part of a run's identity."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rl.config import schema
from rl.config.tree import Config
from rl.core import FileText
from rl.errors import InputError

MAX_BYTES = 8 * 2**20


def read_inputs(config: Config, config_dirs: Sequence[Path]) -> dict[str, str]:
    """Text by config key. A relative path starts at the working folder, else at a config one."""
    texts = {}
    for group in [group for group in schema.COMMON if group in config]:
        for name, key in schema.keys_of(config[group]["_target_"]).items():
            if schema.mentions(key.annotation, FileText) and config[group].get(name) is not None:
                given = Path(config[group][name]).expanduser()
                config[group][name] = given.as_posix()
                places = [folder / given for folder in (Path.cwd(), *config_dirs)]
                path = next((place for place in places if place.is_file()), None)
                if path is None:
                    raise InputError(f"{group}.{name}: there is no file {given}")
                if path.stat().st_size > MAX_BYTES:
                    raise InputError(f"{given} is past the limit of {MAX_BYTES // 2**20} MiB")
                try:  # interned, so that many arms share one copy
                    texts[f"{group}.{name}"] = sys.intern(path.read_text(encoding="utf-8-sig"))
                except UnicodeError:
                    raise InputError(f"{given} is not UTF-8 text; save it as UTF-8") from None
    return texts
