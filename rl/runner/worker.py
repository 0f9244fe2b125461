"""A worker process: batches of runs come in on stdin, and news goes out on stdout.

When stdin closes, as it does if the parent stops or dies, the worker checkpoints and leaves.
"""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rl.errors import RunError

GRACE_SECONDS = 30  # for a run that is stuck, or writing a large checkpoint


def main() -> None:
    for name in "SIGINT", "SIGUSR1", "SIGUSR2":  # the parent's business
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    # A user's print or input must not touch the pipes.
    orders, news = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    gc.set_threshold(300_000)  # as in the command
    from rl.jit import ahead, units
    from rl.origin import module_state, reads, sources
    from rl.runner import job

    def send(*message: Any) -> None:
        with suppress(OSError):  # the parent is gone
            news.write(pickle.dumps(message))

    control = job.Control(float(sys.argv[1]), lambda *done: send("progress", done))
    ahead.may_start_helpers = False  # the other workers are its helpers
    units.on_compile = lambda: send("compiling", None)
    if "SLURM_JOB_ID" in os.environ:  # a warning of preemption; the kill comes later
        signal.signal(signal.SIGTERM, lambda *_: setattr(control, "save", True))
    batches: queue.SimpleQueue[Any] = queue.SimpleQueue()
    leaving = threading.Event()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                batches.put(pickle.load(orders))
        control.stop = True
        batches.put(None)
        if leaving.wait(GRACE_SECONDS if control.resumable else 0.2):
            time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    checked, only_ours = set(), True
    try:
        while not control.stop and (batch := batches.get()):
            arm, seeds = batch
            only_ours &= arm.built_in
            made_of = repr((arm.code.digests, arm.setup.script.digest))
            if made_of not in checked:
                job.load_code(arm)
                module_state.assign(arm.setup.script.assigned)
                if sources.trace(arm.code.files).digests != arm.code.digests:
                    send("fatal", "the source code changed during the sweep; run it again")
                    break
                checked.add(made_of)
            if edited := [x for x, then in arm.data.items() if reads.digest(Path(x)) != then]:
                send("fatal", f"{edited[0]} changed during the sweep; run it again")
                break
            for ended in job.execute(arm, seeds, control):
                send("ended", ended)
            if arm.seconds > 1:  # a run's buffers may hang in a reference cycle
                gc.collect()
    except OSError as error:
        send("fatal", str(RunError.unwritable(error)))
    leaving.set()
    if only_ours:  # else the user's code may have files that an orderly exit would flush
        sys.stdout.flush()
        os._exit(0)  # everything is on disk, and tearing down numba takes a while


if __name__ == "__main__":
    main()
