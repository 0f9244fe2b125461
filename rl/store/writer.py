"""Writes one run. The caller holds its lock."""

import io
import math
import os
import pickle
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rl.state import Unsaveable
from rl.store import events, files
from rl.store.files import Record


class RunWriter:
    """Logs only grow. The record is written last, so a run that says `finished` is whole."""

    def __init__(self, run: Path, record: Record, inputs: dict[str, str], diff: str) -> None:
        self.run, self.record = run, record
        self.axis = "step" if record["config"]["steps"] else "episode"
        self.events = events.file_name()
        self.points: list[dict[str, float]] = []
        self.times: list[float] = []
        self.pending: dict[str, bytearray] = defaultdict(bytearray)
        self.pending[self.events] += events.header() + events.hparams(
            record["config"], record["version"]
        )
        if inputs:
            self.pending[files.INPUTS] += msgspec.json.encode(inputs)
        if diff:
            self.pending[files.DIFF] += diff.encode()
        self.announced = False

    def resume(self) -> Any:
        """The last checkpoint's state, or None. Drops whatever was logged after it."""
        checkpoint = self.run / files.CHECKPOINT
        saved: Any = pickle.loads(checkpoint.read_bytes()) if checkpoint.exists() else ({}, None)
        sizes, state = saved
        for path in self.run.iterdir():
            if path.name in sizes:
                os.truncate(path, sizes[path.name])
            elif path.name not in (files.LOCK, files.RECORD, files.CHECKPOINT):
                path.unlink()
        if state is not None:  # one new event file, so that every reader sees each step once
            points = files.read_points(self.run)
            self.pending[self.events] += events.encode(
                points, [time.time()] * len(points), self.axis
            )
        return state

    def add_point(self, point: dict[str, float]) -> None:
        if not math.isfinite(sum(point.values())):  # JSON has no NaN
            point = {tag: value for tag, value in point.items() if math.isfinite(value)}
        self.points.append(point)
        self.times.append(time.time())

    def add_episodes(self, records: bytes) -> None:
        self.pending[files.EPISODES] += records

    def add_task(self, changes: bytes, masks: Any) -> None:
        if changes:
            self.pending[files.TASK] += changes
        if masks is not None:
            file = io.BytesIO()
            np.save(file, masks)
            self.pending[files.MASKS] += file.getbuffer()

    def flush(self, durable: bool = False) -> None:
        self.pending[files.SCALARS] += msgspec.json.Encoder().encode_lines(self.points)
        self.pending[self.events] += events.encode(self.points, self.times, self.axis)
        self.points, self.times = [], []
        with ExitStack() as stack:
            opened = [stack.enter_context((self.run / name).open("ab")) for name in self.pending]
            for file, data in zip(opened, self.pending.values()):
                file.write(data)
                file.flush()
                data.clear()
                if durable and hasattr(os, "posix_fadvise"):  # starts all the writes at once
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            for file in opened if durable else ():
                os.fsync(file.fileno())

    def announce(self) -> None:
        """Show the run as under way. A run that ends at once never needs to."""
        self.flush()
        if not self.announced:
            self._write_record("running")
            self.announced = True

    def checkpoint(self, state: Any) -> None:
        self.announce()
        self.flush(durable=True)
        logs = [name for name in (files.SCALARS, files.EPISODES) if name in self.pending]
        sizes = {name: (self.run / name).stat().st_size for name in logs}
        try:
            data = pickle.dumps((sizes, state), 5)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise Unsaveable(str(error)) from error
        files.write_atomically(self.run / files.CHECKPOINT, data)

    def close(self, status: str, agent: dict[str, Any] | None, **outcome: Any) -> None:
        if agent is not None:
            archive = io.BytesIO()
            np.savez(archive, **agent)
            self.pending[files.AGENT] += archive.getbuffer()
        self.flush(durable=True)
        if status in files.DONE:
            (self.run / files.CHECKPOINT).unlink(missing_ok=True)
        if os.name == "posix":  # the files' names must be on disk too
            folder = os.open(self.run, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self._write_record(status, **outcome)

    def _write_record(self, status: str, **outcome: Any) -> None:
        record = {**self.record, "status": status, "time": time.time(), **outcome}
        files.write_json(self.run / files.RECORD, record)
