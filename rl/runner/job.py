"""Makes one run: claims it, resumes it, trains, checkpoints and stores it."""

import errno
import importlib
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numba

from rl import jit, state
from rl.envs.task import UserTask
from rl.errors import InputError, cause
from rl.origin import reads, sources
from rl.planning.arm import Arm
from rl.planning.trial import for_seed
from rl.runner.checkpoints import Checkpoints
from rl.store import damage, files
from rl.store.agents import pack_agent
from rl.store.writer import RunWriter
from rl.training.run import Training

FLUSH_SECONDS = 0.5
GROUP, GROUP_SECONDS = 8, 0.1  # the most runs, and the most work, that may wait for the disk
MAX_RESTARTS = 2
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Stopped(Exception):
    """The run was asked to stop."""


@dataclass
class Control:
    """How a signal handler or another thread steers a run."""

    checkpoint_seconds: float
    on_progress: Callable[[float, float], None]  # the share that is done, and `seconds`
    stop: bool = False
    save: bool = False
    resumable: bool = False  # whether a run is at work that will notice `stop`
    began: float = 0.0

    @property
    def seconds(self) -> float:
        """Of work on the latest run."""
        return jit.clock() - self.began

    def poll(self) -> None:
        if self.stop:
            raise Stopped


class _Stopwatch:
    """A run's compute time over all of its attempts, without compiling."""

    def __init__(self) -> None:
        self.earlier, self.began = 0.0, jit.clock()

    @property
    def seconds(self) -> float:
        return round(self.earlier + jit.clock() - self.began, 6)


def load_code(arm: Arm) -> None:
    """Import all that the arm's runs use, so that it is there to be seeded and checked."""
    if "torch" in arm.libraries:
        import torch

        torch.set_num_threads(1)  # the number of threads can change a result
        torch.backends.cudnn.deterministic = True  # else a GPU's convolutions add in any order
    for module in arm.code.files:
        with suppress(Exception):  # an optional import; a needed one fails in the run
            importlib.import_module(module)


def execute(
    arm: Arm, seeds: Iterable[int], control: Control, watch: Any = None
) -> Iterator[tuple[str, float]]:
    """Each run's status and seconds, once it is on disk. Raises if the store is unwritable.

    The status is `busy` if another process has the run. Brief runs wait for the disk together.
    """
    waiting = deque(seeds)
    while waiting and not control.stop:
        began, statuses = jit.clock(), list[str]()
        try:
            with ExitStack() as commits:
                while waiting and not control.stop and len(statuses) < GROUP:
                    statuses.append(_claim(arm, waiting.popleft(), control, watch, commits))
                    # A user's code may crash, and the run that it ends must be known.
                    if not arm.built_in or jit.clock() - began > GROUP_SECONDS:
                        break
        finally:
            control.resumable = False
        seconds = (jit.clock() - began) / max(len(statuses), 1)
        yield from ((status, seconds) for status in statuses)


def _claim(arm: Arm, seed: int, control: Control, watch: Any, commits: ExitStack) -> str:
    run, control.began = arm.path(seed), jit.clock()
    run.mkdir(parents=True, exist_ok=True)
    lock = files.claim(run)
    if lock is None:
        return "busy"
    commits.enter_context(lock)
    before = files.readable_record(run)
    if damage.is_done(run, before):
        return before["status"]
    return _attempt(arm, seed, control, watch, before, commits)


def begin(arm: Arm, seed: int, watch: Any, resuming: bool = False) -> Training:
    if not arm.starts:
        return Training(for_seed(arm.setup, seed), seed, watch)
    from rl.planning import transfer

    setup = for_seed(transfer.with_ranges_of(arm.starts[seed], arm.setup), seed)
    training = Training(setup, seed, watch)
    if not resuming:
        transfer.load(arm.starts[seed], training.agent, setup, training.task.spec)
    return training


def _attempt(
    arm: Arm, seed: int, control: Control, watch: Any, before: files.Record, commits: ExitStack
) -> str:
    writer = RunWriter(arm.path(seed), arm.record(seed), arm.setup.inputs, arm.diff)
    stopwatch, read = _Stopwatch(), set[Path]()
    watching: Any = nullcontext if arm.built_in else partial(reads.watch, read)
    training, final, outcome = None, None, {}
    try:
        saved = writer.resume()
        if saved is None:
            _count_restart(writer.record, before)
        with watching():
            training = begin(arm, seed, watch, resuming=saved is not None)
            training.drive(0, 0)  # compiles the loop, while Ctrl-C still stops it at once
        writer.record["trial"] = msgspec.to_builtins(training.findings)
        if arm.starts:
            writer.record["started_from"] = "/".join(arm.starts[seed].parts[-3:])
        writer.record |= {"task": training.facts, "backend": _backend(training, arm)}
        if saved is not None:
            training.load_state_dict(saved)
            stopwatch.earlier = saved["seconds"]
            read.update(saved["read"])
        del saved  # a second copy of the replay buffer
        saver = Checkpoints(training, writer, lambda: {"seconds": stopwatch.seconds, "read": read})
        control.resumable = True
        with watching():
            point = _train(training, writer, control, saver)
        with suppress(state.Unsaveable):
            final = pack_agent(state.learned(training.agent))
        if isinstance(training.task, UserTask):
            writer.add_task(*training.task.kept())
        status, outcome = "finished", {"final": point, "gain": training.gain.summary()}
    except Stopped:
        saver.write()
        return "interrupted"
    except FloatingPointError as error:
        status, outcome = "diverged", {"error": str(error)}
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise
        status, outcome = "failed", {"error": cause(error), "traceback": traceback.format_exc()}
    finally:
        if training is not None:
            training.task.close()
    if training is not None:
        writer.add_episodes(training.take_episodes())
        outcome |= {"step": training.step, "episode": training.episode}
        outcome["pace"] = training.pace.summary()
    stores = writer.run, arm.starts.get(seed), arm.starts and arm.starts[seed].parent
    outside = (path for path in read if path.parent not in stores)
    writer.record["data"] = reads.digests(outside) | arm.data
    # A callback is not told of a later run's exception, which would undo this run.
    commits.callback((commit := ExitStack()).close)
    commit.enter_context(writer.closing(status, final, seconds=stopwatch.seconds, **outcome))
    return status


def _backend(training: Training, arm: Arm) -> str:
    if jit.compilable(training.agent):
        return "python" if numba.config.DISABLE_JIT else "compiled"
    classes = [cls for each in state.members(training.agent) for cls in type(each).__mro__]
    in_torch = any(cls.__module__.startswith("torch.") for cls in classes) or (
        "torch" in arm.libraries
        and "torch" in sources.trace(sources.users([type(training.agent).__module__])).libraries
    )
    return "torch" if in_torch else "python"


def _count_restart(record: files.Record, before: files.Record) -> None:
    """A cluster requeues a job that runs out of time, which only helps a run that can resume."""
    if "submission" in record and before.get("submission") == record["submission"]:
        record["restarts"] = before.get("restarts", 0) + 1
        if record["restarts"] > MAX_RESTARTS:
            raise InputError(
                f"its job was stopped {record['restarts']} times, and it has no checkpoint to "
                "resume from; raise hydra.launcher.timeout_min, or give its agent state_dict"
            )


def _train(training: Training, writer: RunWriter, control: Control, saver: Checkpoints) -> Any:
    flushed = time.monotonic()
    while True:
        control.poll()
        point = training.advance(control.poll)
        if point:
            writer.add_point(point)
            writer.add_histograms(training.histograms)
            training.histograms.clear()
        if training.done:
            return point
        now = time.monotonic()
        if training.is_full or now - flushed > FLUSH_SECONDS:
            writer.add_episodes(training.take_episodes())
        if now - flushed > FLUSH_SECONDS:
            writer.announce()
            control.on_progress(training.progress, control.seconds)
            flushed = now
        if control.save or saver.is_due(control.checkpoint_seconds):
            control.save = False
            saver.write()
