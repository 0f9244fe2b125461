"""The files of a run's folder, and how each is read."""

import os
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from rl import locks
from rl.core import EPISODE
from rl.errors import InputError

FORMAT = 1
RECORD, SCALARS, EPISODES, AGENT = "run.json", "scalars.jsonl", "episodes.bin", "agent.npz"
INPUTS, DIFF, CHECKPOINT, LOCK = "inputs.json", "code.diff", "checkpoint.pkl", "lock"
TASK, MASKS = "task.pkl", "masks.npy"
DONE = ("finished", "diverged")

Record = dict[str, Any]


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def read_json(path: Path) -> Record:
    """Empty if there is no such file."""
    try:
        return msgspec.json.decode(path.read_bytes())
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}); restore it or delete its folder") from None


def read_record(run: Path) -> Record:
    record = read_json(run / RECORD)
    if record.get("format", FORMAT) > FORMAT:
        raise InputError(f"{run} has format {record['format']}; upgrade tdlab to read it")
    return record


def claim(run: Path) -> IO[bytes] | None:
    """The run's lock, until it is closed; None if another process has it."""
    return locks.lock(run / LOCK, wait=False)


def status(run: Path, record: Record) -> str:
    """A record that says `running` is believed only while its lock is held."""
    if record["status"] != "running":
        return record["status"]
    try:
        lock = claim(run)
    except OSError:  # a read-only copy
        return "interrupted"
    if lock is None:
        return "running"
    lock.close()
    latest = read_record(run).get("status", "running")
    return "interrupted" if latest == "running" else latest


def read_points(run: Path) -> list[dict[str, float]]:
    data = read_bytes(run / SCALARS)
    return msgspec.json.Decoder().decode_lines(data[: data.rfind(b"\n") + 1])


def read_episodes(run: Path) -> np.ndarray:
    data = read_bytes(run / EPISODES)
    return np.frombuffer(data, EPISODE, count=len(data) // EPISODE.itemsize)


def read_bytes(path: Path) -> bytes:
    """A run that is under way or was cut short may lack a log, or the end of its last entry."""
    return path.read_bytes() if path.exists() else b""
