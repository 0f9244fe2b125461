"""The files of a run's folder, and how each is read."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import google_crc32c
import msgspec
import numpy as np

from rl import locks
from rl.core import EPISODE
from rl.errors import InputError
from rl.store import migration
from rl.store.names import from_stored

FORMAT = 2
RECORD, SCALARS, EPISODES, AGENT = "run.json", "scalars.jsonl", "episodes.bin", "agent.npz"
INPUTS, DIFF, CHECKPOINT, LOCK = "inputs.json", "code.diff", "checkpoint.pkl", "lock"
TASK, MASKS, HISTOGRAMS = "task.pkl", "masks.npy", "histograms.jsonl"
CHUNK = 2**18  # episodes
EXTRAS = "extras.json"
EVENTS = re.compile(r"events\.out\.(tfevents|superseded)\.\d+")
DONE = ("finished", "diverged")
_OURS = {RECORD, SCALARS, EPISODES, AGENT, INPUTS, DIFF, CHECKPOINT, LOCK, TASK, MASKS, HISTOGRAMS}
_DRAFT = re.compile(r"\.\d+\.tmp$")

Record = dict[str, Any]


class Unreadable(InputError):
    """A stored file that is damaged, or is not ours."""


class _Named(msgspec.Struct):
    name: str


class _Config(msgspec.Struct):
    env: _Named
    agent: _Named
    seed: int


class _Essentials(msgspec.Struct):
    """What every reader of a record relies on."""

    arm: str
    version: str
    status: str
    time: float
    config: _Config
    inputs: dict[str, str]
    sources: dict[str, str]
    libraries: dict[str, str]


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is whole."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def as_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, as_json(value))


def read_json[T](path: Path, kind: type[T]) -> T:
    """As if it held `{}`, if there is no such file."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError, NotADirectoryError:
        return kind()
    except (ValueError, OSError) as error:
        raise Unreadable(f"{path} is damaged or is not tdlab's ({error})") from None


def read_record(run: Path) -> Record:
    """In today's format, with import paths in its config. Empty if there is none."""
    record = stored_record(run)
    return record and record | {"config": from_stored(record["config"])}


def stored_record(run: Path | str) -> Record:
    """With its config as it is stored. A listing reads thousands, so this spares pathlib."""
    path = f"{run}{os.sep}{RECORD}"
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            record = _RECORDS.decode(file.read())
        if isinstance(record.get("format"), int) and record["format"] > FORMAT:
            raise Unreadable(f"{path} has format {record['format']}; upgrade tdlab to read it")
        if "checksum" not in record:
            msgspec.convert(record, _Essentials)
        elif record.pop("checksum") != checksum(record):
            raise Unreadable(f"{path} is damaged (it does not match its checksum)")
        return migration.upgrade(record)
    except FileNotFoundError, NotADirectoryError:
        return {}
    except Unreadable:
        raise
    except (ValueError, OSError, KeyError) as error:
        raise Unreadable(f"{path} is damaged or is not tdlab's ({error})") from None


_RECORDS = msgspec.json.Decoder(dict)


def checksum(record: Record) -> int:
    """Of its content, however it is laid out."""
    return google_crc32c.value(msgspec.json.encode(record, order="sorted"))


def config_dirs(record: Record) -> list[Path]:
    """Those of a run's command that are still there, seen from the working folder."""
    words = shlex.split(record.get("command", "").replace("--config-dir=", "--config-dir "))
    flags = "-cd", "--config-dir", "-cp", "--config-path"
    return [Path(x).absolute() for flag, x in pairwise(words) if flag in flags and Path(x).is_dir()]


def readable_record(run: Path) -> Record:
    """Empty also if it cannot be read, so that the run is made anew."""
    try:
        return read_record(run)
    except Unreadable:
        return {}


def own_files(run: Path) -> Iterator[Path]:
    """Those that tdlab writes. Anything else in the folder is the user's."""
    for path in list(run.iterdir()):
        name = _DRAFT.sub("", path.name)
        if name in _OURS or EVENTS.fullmatch(name):
            yield path


def claim(run: Path) -> IO[bytes] | None:
    """The run's lock, until it is closed; None if another process has it."""
    return locks.lock(run / LOCK, wait=False)


def is_running(run: Path) -> bool:
    try:
        lock = claim(run)
    except OSError:  # a read-only copy
        return False
    if lock:
        lock.close()
    return lock is None


def read_points(run: Path) -> list[dict[str, float]]:
    """None at all from a log with junk in it."""
    data = read_bytes(run / SCALARS)
    try:
        return _POINTS.decode_lines(data[: data.rfind(b"\n") + 1])
    except ValueError:
        return []


_POINTS = msgspec.json.Decoder(dict[str, int | float])


def last_point(run: Path) -> dict[str, float]:
    """Empty if it has none yet."""
    with suppress(OSError, ValueError, IndexError), (run / SCALARS).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
        return _POINTS.decode(file.read().split(b"\n")[-2])
    return {}


def read_episodes(run: Path) -> np.ndarray:
    data = read_bytes(run / EPISODES)
    return np.frombuffer(data, EPISODE, count=len(data) // EPISODE.itemsize)


def count_episodes(run: Path) -> int:
    path = run / EPISODES
    return path.stat().st_size // EPISODE.itemsize if path.exists() else 0


def episode_chunks(run: Path, stop: int | None = None) -> Iterator[tuple[int, np.ndarray]]:
    """The episodes before `stop` in pieces, each with the number that came before it."""
    stop = count_episodes(run) if stop is None else stop
    with (run / EPISODES).open("rb") if stop else nullcontext() as file:
        for start in range(0, stop, CHUNK):
            assert file
            yield (
                start,
                np.frombuffer(file.read(min(CHUNK, stop - start) * EPISODE.itemsize), EPISODE),
            )


def read_bytes(path: Path) -> bytes:
    """A run that is under way or was cut short may lack a log, or the end of its last entry."""
    return path.read_bytes() if path.exists() else b""
