"""Files that only save time. One that is missing, damaged or unwritable is made again."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_dir


def folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("tdlab")).absolute()


def read(path: Path | None) -> bytes:
    """Empty unless it is there and whole."""
    with suppress(OSError):
        data = path.read_bytes() if path else b""
        return data[4:] if data[:4] == _checksum(data[4:]) else b""
    return b""


def write(path: Path, data: bytes) -> None:
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(data) + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
