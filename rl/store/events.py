"""TensorBoard's event files, from its own protos. Its writers cost several times more."""

import json
import struct
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from rl.config.tree import Config, flatten, spell
from rl.errors import InputError

UNLISTED = {"seed", "env._target_", "agent._target_", "env.layout"}


def file_name() -> str:
    """Sorts after earlier attempts' names, so that a live TensorBoard moves on to it."""
    return f"events.out.tfevents.{time.time_ns() // 1000}"


def header(when: float) -> bytes:
    version = Event(wall_time=when, file_version="brain.Event:2")
    start = Event(wall_time=when, session_log=SessionLog(status=SessionLog.START))
    return _frame(version) + _frame(start)


def hparams(config: Config, version: str, when: float) -> bytes:
    """Without the seed and an experiment config, HParams groups seeds and shows every key."""
    items = [
        (key, value if isinstance(value, int | float) else spell(value))
        for key, value in flatten(config).items()
        if value is not None and key not in UNLISTED
    ]
    return _frame(Event(wall_time=when, summary=_hparams(*items, ("code", version))))


@lru_cache(maxsize=4)
def _hparams(*items: tuple[str, Any]) -> Any:
    """What TensorBoard's `hparams_pb` gives, which takes a tenth of a short command to import."""
    values = dict(items)
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    data = HParamsPluginData(session_start_info={"group_name": sha256(text.encode()).hexdigest()})
    for key, x in values.items():
        kind = "bool" if isinstance(x, bool) else "string" if isinstance(x, str) else "number"
        setattr(data.session_start_info.hparams[key], f"{kind}_value", x)
    plugin = {"plugin_name": "hparams", "content": data.SerializeToString()}
    empty = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 0}]}}
    value = {"tag": "_hparams_/session_start_info", "metadata": {"plugin_data": plugin}}
    return Summary(value=[value | {"tensor": empty}])


def encode(points: Iterable[dict[str, float]], times: Iterable[float], axis: str) -> bytes:
    frames = []
    for point, wall_time in zip(points, times):
        event, values = _template(tuple(point))
        event.step, event.wall_time = point[axis], wall_time
        for tag, value in values:
            value.simple_value = point[tag]
        frames.append(_frame(event))
    return b"".join(frames)


def histograms(found: Iterable[dict[str, Any]], when: float, axis: str) -> bytes:
    frames = []
    for each in found:
        event, edges, counts = Event(wall_time=when, step=each[axis]), each["edges"], each["counts"]
        bounds = {"min": edges[0], "max": edges[-1], "bucket_limit": edges[1:]}
        event.summary.value.add(
            tag=each["tag"], histo={**bounds, "num": sum(counts), "bucket": counts}
        )
        frames.append(_frame(event))
    return b"".join(frames)


def read(path: Path) -> Iterator[Any]:
    """Any program's events. A last one that is cut short is left out."""
    with path.open("rb") as file:
        while len(head := file.read(12)) == 12 and any(head):  # a crash may leave zeros
            if head != _length(size := int.from_bytes(head[:8], "little")):
                raise InputError(f"{path} is damaged, or is no event file")
            data, checksum = file.read(size), file.read(4)
            if checksum == _checksum(data):
                yield Event.FromString(data)
            elif file.read(4096).strip(b"\0"):
                raise InputError(f"{path} is damaged")


@lru_cache(maxsize=64)
def _template(keys: tuple[str, ...]) -> tuple[Any, list[tuple[str, Any]]]:
    event = Event()
    tags = [key for key in keys if key not in ("step", "episode")]
    return event, [(tag, event.summary.value.add(tag=tag)) for tag in tags]


def _frame(event: Any) -> bytes:
    data = event.SerializeToString()
    return _length(len(data)) + data + _checksum(data)


@lru_cache(maxsize=256)
def _length(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksum(length)


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)
