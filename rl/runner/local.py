"""Runs in this very process: for one run, which a debugger can then follow, or a quick sweep."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from rl import chance
from rl.planning.arm import Arm, Batch
from rl.runner import job
from rl.runner.progress import Progress
from rl.training.run import Training


def run(work: Sequence[Batch], checkpoint_seconds: float, progress: Progress, watch: Any) -> None:
    for arm, _ in work:
        job.load_code(arm)
    control = job.Control(checkpoint_seconds, lambda *done: progress.partial(None, arm, *done))
    threads = _thread_pools(len(sys.modules)).limit(limits=1)
    with threads, chance.aside(0), _stop_on_signals(control):
        _compile_ahead(work)
        for arm, seeds in work:
            while seeds := _make(arm, seeds, control, progress, watch):
                time.sleep(0.2)


def _make(
    arm: Arm, seeds: list[int], control: job.Control, progress: Progress, watch: Any
) -> list[int]:
    """Gives the seeds that another process is busy with."""
    busy = []
    for seed, (status, seconds) in zip(seeds, job.execute(arm, seeds, control, watch)):
        if status == "busy":
            busy.append(seed)
        elif not control.stop:
            progress.ended(None, arm, status, seconds)
    if control.stop:
        raise KeyboardInterrupt
    return busy


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import brings a new one."""
    return ThreadpoolController()


def _compile_ahead(work: Sequence[Batch]) -> None:
    """Setting a run up hands its code to the other cores."""
    pairs = {arm.kind: arm for arm, _ in work}
    for arm in pairs.values() if len(pairs) > 1 else ():
        with suppress(Exception):  # the run will fail in the same way, and store why
            Training(arm.setup, 0)


@contextmanager
def _stop_on_signals(control: job.Control) -> Iterator[None]:
    """The first Ctrl-C stops the run between slices, where it can be saved; a second, at once."""

    def stop(*_: Any) -> None:
        if control.stop or not control.resumable:
            raise KeyboardInterrupt
        control.stop = True

    main = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, stop) for n in (signal.SIGINT, signal.SIGTERM) if main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
