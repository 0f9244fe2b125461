"""Local workers. They are fresh interpreters, so they start alike on every system, never
inherit a thread's locks, and never run the user's script again. A dead one costs one run at most.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from rl import jit
from rl.errors import RunError
from rl.planning.arm import Arm, Batch
from rl.runner.progress import Progress

BATCH_SECONDS = 0.1
STOP_SECONDS = 1.5
EXIT_SECONDS = 20  # for an idle worker, in which the user's code may have exit handlers
_THREADS = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS VECLIB_MAXIMUM_THREADS"


def split(work: Sequence[Batch], seconds: float) -> Iterator[Batch]:
    """Batches of about this length, the slowest arms first so that workers end together."""
    for arm, seeds in sorted(work, key=lambda batch: -batch[0].seconds):
        size = max(1, int(seconds / arm.seconds))
        for i in range(0, len(seeds), size):
            yield arm, seeds[i : i + size]


def _in_order(work: Sequence[Batch]) -> list[Batch]:
    """A sample comes first, so that the time left is known early.

    It has a batch of each kind of run, and of each arm that has many.
    """
    batches = list(split(work, BATCH_SECONDS))
    counts = Counter(id(arm) for arm, _ in batches)
    keys = (id(arm) if counts[id(arm)] > 3 else arm.kind for arm, _ in reversed(batches))
    sample = set(dict(zip(keys, map(id, reversed(batches)))).values())
    return sorted(batches, key=lambda batch: id(batch) not in sample)


class _Worker:
    def __init__(self, news: queue.SimpleQueue[Any], checkpoint_seconds: float) -> None:
        env = os.environ | dict.fromkeys(_THREADS.split(), "1")
        env.setdefault("PYTHONHASHSEED", "0")  # a task may list a set of names
        env["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        command = [sys.executable, "-P", "-m", "rl.runner.worker", str(checkpoint_seconds)]
        pipe = subprocess.PIPE
        self.process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env)
        self.runs: deque[tuple[Arm, int]] = deque()
        threading.Thread(target=self._listen, args=(news,), daemon=True).start()

    def _listen(self, news: queue.SimpleQueue[Any]) -> None:
        with self.process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                news.put((self, *pickle.load(pipe)))
        news.put((self, "died", None))

    def give(self, batch: Batch) -> None:
        self.runs.extend((batch[0], seed) for seed in batch[1])
        with suppress(OSError):  # its death is on its way as news
            self.process.stdin.write(pickle.dumps(batch))
            self.process.stdin.flush()

    def dismiss(self) -> None:
        with suppress(OSError):
            self.process.stdin.close()

    def cause_of_death(self) -> str:
        code = self.process.wait()
        if code < 0:
            return f"its worker was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"its worker exited with status {code}"


class _Crew(NamedTuple):
    news: queue.SimpleQueue[Any]
    workers: list[_Worker]


kept: list[_Crew] = []


@contextmanager
def keeping() -> Iterator[None]:
    """Workers stay from one `run` to the next, as starting them takes over a second."""
    kept.append(_Crew(queue.SimpleQueue(), []))
    try:
        yield
    finally:
        _stop(kept.pop().workers)


def run(
    work: Sequence[Batch], n_workers: int, checkpoint_seconds: float, progress: Progress
) -> None:
    waiting = deque(_in_order(work))
    busy: list[Batch] = []  # held by another sweep; tried again until that is done with them
    with nullcontext() if kept else keeping():
        news, workers = kept[-1]
        while waiting or busy or any(worker.runs for worker in workers):
            idle = [worker for worker in workers if not worker.runs]
            while len(workers) < n_workers and len(idle) < len(waiting):
                workers.append(_Worker(news, checkpoint_seconds))
                idle.append(workers[-1])
            for worker in idle[: len(waiting)]:
                worker.give(waiting.popleft())
            try:
                worker, kind, value = news.get(timeout=0.2)
            except queue.Empty:
                waiting.extend(busy)
                busy.clear()
                progress.refresh()
                continue
            if kind == "fatal":
                raise RunError(value)
            if kind == "compiling":
                jit.announce()
            elif kind == "progress":
                progress.partial(worker, worker.runs[0][0], *value)
            elif kind == "ended":
                arm, seed = worker.runs.popleft()
                if value[0] == "busy":
                    busy.append((arm, [seed]))
                else:
                    progress.ended(worker, arm, *value)
            else:
                workers.remove(worker)
                worker.dismiss()
                cause = worker.cause_of_death()
                # Built-in runs end in groups, so the one at fault is known only if it was alone.
                if worker.runs and (len(worker.runs) == 1 or not worker.runs[0][0].built_in):
                    arm, seed = worker.runs.popleft()
                    arm.record_failure(seed, cause)
                    progress.ended(worker, arm, "failed")
                waiting.extendleft((arm, [seed]) for arm, seed in reversed(worker.runs))


def _stop(workers: list[_Worker]) -> None:
    began = time.monotonic()
    for worker in workers:
        worker.dismiss()
    for worker in workers:
        deadline = began + (STOP_SECONDS if worker.runs else EXIT_SECONDS)
        try:
            worker.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired, KeyboardInterrupt:
            worker.process.kill()  # its last checkpoint stands
            worker.process.wait()
