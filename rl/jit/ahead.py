"""Compiles on the other cores. Units that will be needed wait as files in the cache's folder.

Helper processes take them from there, and so does any process that would otherwise stand waiting.
Nothing depends on that: a unit that nobody has begun is compiled by whoever calls it.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rl import cache_files
from rl.cores import cores

MOST_HELPERS = 4  # a run has few more large units than that
IDLE_SECONDS, POLL_SECONDS = 2, 0.01
_helpers: list[subprocess.Popen[bytes]] = []
may_start_helpers = True


def submit(unit: Any) -> None:
    with suppress(OSError):  # the cache's folder may be closed to this user
        if cores() > 1 and not unit.path.exists():
            cache_files.write(_order(unit), pickle.dumps(unit))
            if may_start_helpers and _order(unit).exists():
                _add_helper()


def _add_helper() -> None:
    _helpers[:] = [each for each in _helpers if each.poll() is None]
    if len(_helpers) < min(cores() - 1, MOST_HELPERS):
        env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        command = [sys.executable, "-P", "-c", "from rl.jit import ahead; ahead.serve()"]
        quiet: Any = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        _helpers.append(subprocess.Popen(command, env=env, **quiet))


def withdraw(unit: Any) -> None:
    _order(unit).unlink(missing_ok=True)


def _order(unit: Any) -> Path:
    return unit.path.parent / "waiting" / unit.path.name


def work() -> bool:
    """Compiles the unit that has waited longest, or pauses. Says whether there was one."""
    with suppress(OSError, ValueError):  # there is none, or another process has taken it
        orders = (cache_files.folder() / "waiting").glob("*.jit")
        data = cache_files.read(order := min(orders, key=lambda path: path.stat().st_mtime_ns))
        order.unlink()
        with suppress(Exception):  # it may be another version's; a caller will meet any true error
            pickle.loads(data).make(wait=False)
        return True
    time.sleep(POLL_SECONDS)
    return False


def serve() -> None:
    global may_start_helpers
    may_start_helpers, busy = False, time.monotonic()
    gc.disable()
    while time.monotonic() - busy < IDLE_SECONDS:
        busy = time.monotonic() if work() else busy
    os._exit(0)


@atexit.register
def _dismiss() -> None:
    for helper in _helpers:
        helper.kill()
    with suppress(KeyboardInterrupt):
        for helper in _helpers:
            helper.wait()
