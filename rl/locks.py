"""Locks that the operating system frees when their process dies."""

from pathlib import Path
from typing import IO

import portalocker


def lock(path: Path, wait: bool) -> IO[bytes] | None:
    """An open file that holds the lock until it is closed; None if another has it."""
    file = path.open("ab", buffering=0)
    try:
        portalocker.lock(file, portalocker.LOCK_EX | (0 if wait else portalocker.LOCK_NB))
    except portalocker.AlreadyLocked:
        file.close()
        return None
    except portalocker.LockException as error:
        file.close()
        raise OSError(0, "this file system does not support locks", str(path)) from error
    return file
