"""Makes one run: claims it, resumes it, trains, checkpoints and stores it."""

import errno
import importlib
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rl import state
from rl.envs.task import UserTask
from rl.errors import cause
from rl.planning.plan import Arm
from rl.store import files
from rl.store.agents import pack_agent
from rl.store.writer import RunWriter
from rl.training.run import Training

FLUSH_SECONDS = 0.5
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Stopped(Exception):
    """The run was asked to stop."""


@dataclass
class Control:
    """How a signal handler or another thread steers a run."""

    checkpoint_seconds: float
    on_progress: Callable[[float], None]
    stop: bool = False
    save: bool = False
    resumable: bool = False  # whether a run is at work that will notice `stop`

    def poll(self) -> None:
        if self.stop:
            raise Stopped


def load_code(arm: Arm) -> None:
    """Import all that the arm's runs use, so that it is there to be seeded and checked."""
    if "torch" in arm.libraries:
        import torch

        torch.set_num_threads(1)  # the number of threads can change a result
    for module in arm.code.files:
        with suppress(Exception):  # an optional import; a needed one fails in the run
            importlib.import_module(module)


def execute(arm: Arm, seed: int, control: Control, watch: Any = None) -> str:
    """The run's status, or `busy` if another process has it. Raises if the store is unwritable."""
    run = arm.path(seed)
    run.mkdir(parents=True, exist_ok=True)
    lock = files.claim(run)
    if lock is None:
        return "busy"
    try:
        status = files.read_record(run).get("status")
        if status in files.DONE:
            return status
        return _attempt(arm, seed, control, watch)
    finally:
        control.resumable = False
        lock.close()


def _attempt(arm: Arm, seed: int, control: Control, watch: Any) -> str:
    writer = RunWriter(arm.path(seed), arm.record(seed), arm.inputs, arm.diff)
    training, final, outcome = None, None, {}
    try:
        saved = writer.resume()
        training = Training(arm.setup, seed, watch)
        writer.record["task"] = training.facts
        if saved is not None:
            training.load_state_dict(saved)
        control.resumable = True
        point = _train(training, writer, control)
        with suppress(state.Unsaveable):
            final = pack_agent(state.learned(training.agent))
        if isinstance(training.task, UserTask):
            writer.add_task(*training.task.kept())
        status, outcome = "finished", {"final": point, "gain": training.gain.summary()}
    except Stopped:
        assert training is not None
        _checkpoint(training, writer)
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
    writer.close(status, final, **outcome)
    return status


def _train(training: Training, writer: RunWriter, control: Control) -> Any:
    flushed = saved = time.monotonic()
    while True:
        control.poll()
        point = training.advance(control.poll)
        if point:
            writer.add_point(point)
        if training.done:
            return point
        now = time.monotonic()
        if training.is_full or now - flushed > FLUSH_SECONDS:
            writer.add_episodes(training.take_episodes())
        if now - flushed > FLUSH_SECONDS:
            writer.announce()
            control.on_progress(training.progress)
            flushed = now
        if control.save or now - saved >= control.checkpoint_seconds:
            control.save = False
            _checkpoint(training, writer)
            saved = time.monotonic()


def _checkpoint(training: Training, writer: RunWriter) -> None:
    writer.add_episodes(training.take_episodes())
    try:
        writer.checkpoint(training.state_dict())
    except state.Unsaveable:  # the run will start again, and so reach the same result
        writer.announce()
