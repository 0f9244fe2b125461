"""Writes one run. The caller holds its lock."""

import io
import math
import os
import pickle
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from rl.state import Unsaveable
from rl.store import damage, events, files
from rl.store.damage import Seal
from rl.store.files import Record
from rl.store.names import to_stored

_LOGS = files.SCALARS, files.EPISODES, files.HISTOGRAMS
_SEAL = struct.Struct("<QI")


class RunWriter:
    """Logs only grow. The record is written last, so a run that says `finished` is whole."""

    def __init__(self, run: Path, record: Record, inputs: dict[str, str], diff: str) -> None:
        self.run, self.record = run, record
        self.events = events.file_name()
        self.points: list[dict[str, float]] = []
        self.times: list[float] = []
        self.seals: dict[str, Seal] = {}
        self.pending: dict[str, bytearray] = defaultdict(bytearray)
        self.pending[self.events] += _opening(record, time.time())
        if inputs:
            self.pending[files.INPUTS] += msgspec.json.encode(inputs)
        if diff:
            self.pending[files.DIFF] += diff.encode()
        self.announced = False

    @property
    def _identity(self) -> tuple[str, str, int]:
        return self.record["arm"], self.record["version"], self.record["config"]["seed"]

    def resume(self) -> Any:
        """The last checkpoint's state, or None. Drops whatever was logged after it."""
        self.seals, state = self._read_checkpoint()
        for path in files.own_files(self.run):
            if path.name in self.seals:
                os.truncate(path, self.seals[path.name][0])
            elif path.name != files.LOCK and (
                state is None or path.name not in (files.RECORD, files.CHECKPOINT)
            ):
                path.unlink()
        if state is not None:  # one new event file, so that every reader sees each step once
            self.pending[self.events] += _replayed(self.run, self.record, time.time())
        return state

    def _read_checkpoint(self) -> tuple[dict[str, Seal], Any]:
        """A run starts again unless its checkpoint, and its logs up to there, are whole."""
        path = self.run / files.CHECKPOINT
        if _is_sealed(path):
            with path.open("rb") as file:
                identity, seals, state = pickle.load(file)
            whole = (damage.holds(self.run / name, x, or_more=True) for name, x in seals.items())
            if identity == self._identity and all(whole):
                return seals, state
        return {}, None

    def add_point(self, point: dict[str, float]) -> None:
        if not math.isfinite(sum(point.values())):  # JSON has no NaN
            point = {tag: value for tag, value in point.items() if math.isfinite(value)}
        self.points.append(point)
        self.times.append(time.time())

    def add_histograms(self, histograms: list[dict[str, Any]]) -> None:
        if histograms:
            self.pending[files.HISTOGRAMS] += msgspec.json.Encoder().encode_lines(histograms)
            self.pending[self.events] += events.histograms(
                histograms, time.time(), _axis(self.record)
            )

    def add_episodes(self, records: bytes) -> None:
        self.pending[files.EPISODES] += records

    def add_task(self, changes: bytes, masks: Any) -> None:
        if changes:
            self.pending[files.TASK] += changes
        if masks is not None:
            file = io.BytesIO()
            np.save(file, masks)
            self.pending[files.MASKS] += file.getbuffer()

    def flush(self) -> None:
        with self._flushed():
            pass

    @contextmanager
    def _flushed(self) -> Iterator[list[IO[bytes]]]:
        """Appends what is pending, and gives the files while they are still open."""
        self.pending[files.EPISODES] += b""  # before the points that count them
        self.pending[files.SCALARS] += msgspec.json.Encoder().encode_lines(self.points)
        self.pending[self.events] += events.encode(self.points, self.times, _axis(self.record))
        self.points, self.times = [], []
        with ExitStack() as stack:
            opened: list[IO[bytes]] = [
                stack.enter_context((self.run / name).open("ab")) for name in self.pending
            ]
            for file, (name, data) in zip(opened, self.pending.items()):
                file.write(data)
                file.flush()
                self.seals[name] = damage.extend(self.seals.get(name, damage.EMPTY), bytes(data))
                data.clear()
            yield opened

    def announce(self) -> None:
        """Show the run as under way. A run that ends at once never needs to."""
        self.flush()
        if not self.announced:
            write_record(self.run, self.record, "running")
            self.announced = True

    def checkpoint(self, state: Any) -> int:
        """Gives its size. It goes straight to disk, with no second copy in memory."""
        self.announce()
        with self._flushed() as opened:
            _start_writing(opened)
            _wait_for(opened)
        logs = {name: seal for name, seal in self.seals.items() if name in _LOGS}
        with files.replacing(self.run / files.CHECKPOINT) as file:
            sealing = _Sealing(file)
            try:
                pickle.dump((self._identity, logs, state), sealing, 5)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise Unsaveable(str(error)) from error
            file.write(_SEAL.pack(*sealing.seal))
        return sealing.seal[0]

    @contextmanager
    def closing(self, status: str, agent: dict[str, Any] | None, **outcome: Any) -> Iterator[None]:
        """The disk works during the block, and the run has ended once that is left."""
        if agent is not None:
            archive = io.BytesIO()
            np.savez(archive, **agent)
            self.pending[files.AGENT] += archive.getbuffer()
        # The record goes to disk with the other files, and takes its name once they are there.
        with self._flushed() as opened, files.replacing(self.run / files.RECORD) as draft:
            outcome["events"] = self.seals.pop(self.events)
            draft.write(_stamped(self.record, status, files=self.seals, **outcome))
            _start_writing([*opened, draft])
            yield
            _wait_for(opened)
            if status in files.DONE:
                (self.run / files.CHECKPOINT).unlink(missing_ok=True)
            if os.name == "posix":  # the files' names must be on disk too
                folder = os.open(self.run, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)


def _start_writing(opened: list[IO[bytes]]) -> None:
    for file in opened if hasattr(os, "posix_fadvise") else ():
        file.flush()
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _wait_for(opened: list[IO[bytes]]) -> None:
    for file in opened:
        os.fsync(file.fileno())


class _Sealing:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.seal = file, damage.EMPTY

    def write(self, data: Any) -> None:
        flat = pickle.PickleBuffer(data).raw()
        for start in range(0, len(flat), damage.CHUNK):
            self.file.write(chunk := bytes(flat[start : start + damage.CHUNK]))
            self.seal = damage.extend(self.seal, chunk)


def _is_sealed(path: Path) -> bool:
    """Whether the file ends with the seal of all that comes before."""
    size = path.stat().st_size - _SEAL.size if path.is_file() else 0
    if size <= 0:
        return False
    with path.open("rb") as file:
        file.seek(size)
        seal = _SEAL.unpack(file.read())
    return seal[0] == size and damage.holds(path, seal, or_more=True)


def write_record(run: Path, record: Record, status: str, **outcome: Any) -> None:
    files.write_atomically(run / files.RECORD, _stamped(record, status, **outcome))


def _stamped(record: Record, status: str, **outcome: Any) -> bytes:
    stamp = {"config": to_stored(record["config"]), "status": status, "time": time.time()}
    whole = record | stamp | outcome
    return files.as_json(whole | {"checksum": files.checksum(whole)})


def mend_events(run: Path, record: Record) -> None:
    """An event file holds nothing of its own, so a damaged one is written again."""
    found = [path for path in run.glob("events.out.*") if files.EVENTS.fullmatch(path.name)]
    if "events" in record and not any(damage.holds(path, record["events"]) for path in found):
        data = _opening(record, record["time"]) + _replayed(run, record, record["time"])
        if [path.read_bytes() for path in found] != [data]:
            for path in found:
                path.unlink(missing_ok=True)
            files.write_atomically(run / events.file_name(), data)


def _axis(record: Record) -> str:
    return "step" if record["config"]["steps"] else "episode"


def _opening(record: Record, when: float) -> bytes:
    return events.header(when) + events.hparams(record["config"], record["version"], when)


def _replayed(run: Path, record: Record, when: float) -> bytes:
    points = files.read_points(run)
    histograms = msgspec.json.Decoder().decode_lines(files.read_bytes(run / files.HISTOGRAMS))
    scalars = events.encode(points, [when] * len(points), _axis(record))
    return scalars + events.histograms(histograms, when, _axis(record))
