"""Whether a run's files hold what its record says that they must."""

import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import google_crc32c

from rl.origin import sources
from rl.store import files
from rl.store.files import Record

CHUNK = 2**22
Seal = tuple[int, int]  # a file's size and CRC-32C
EMPTY: Seal = 0, 0


class State(NamedTuple):
    status: str
    error: str | None


def extend(seal: Seal, data: bytes) -> Seal:
    return seal[0] + len(data), google_crc32c.extend(seal[1], data)


def holds(path: Path, seal: Seal, or_more: bool = False) -> bool:
    found = EMPTY
    try:
        with path.open("rb", buffering=0) as file:
            while data := file.read(min(CHUNK, seal[0] - found[0])):
                found = extend(found, data)
            return found == tuple(seal) and (or_more or not file.read(1))
    except OSError:
        return False


def state(run: Path, record: Record) -> State:
    """A record that says `running` is believed only while its lock is held."""
    status = record["status"]
    if status == "running":
        if files.is_running(run):
            return State(status, None)
        record = files.readable_record(run) or record  # it may just have ended
        status = "interrupted" if record["status"] == "running" else record["status"]
    if name := damaged_file(run, record, scores_only=True):
        return State("damaged", f"{name} is missing, cut short or changed")
    return State(status, record.get("error"))


def has_its_sizes(run: str, record: Record) -> bool:
    """A quick look, which misses a change that leaves a file as long as it was."""
    try:
        sizes = ((os.stat(f"{run}/{name}").st_size, x[0]) for name, x in record["files"].items())  # noqa: PTH116
        return all(found == expected for found, expected in sizes)
    except OSError, KeyError:
        return False


def is_done(run: Path, record: Record) -> bool:
    return record.get("status") in files.DONE and not damaged_file(run, record)


def damaged_file(run: Path, record: Record, scores_only: bool = False) -> str | None:
    """For scores it does no harm if the other files were removed, as to save space."""
    for name, seal in record.get("files", {}).items():
        path = run / name
        spared = scores_only and name not in (files.SCALARS, files.EPISODES) and not path.exists()
        if not (spared or holds(path, seal) or _holds_with_other_line_ends(path, seal)):
            return name
    return None if "files" in record else _implausible_file(run, record)


def _holds_with_other_line_ends(path: Path, seal: Seal) -> bool:
    """As git may check a store out."""
    is_text = path.suffix in (".jsonl", ".diff") and path.is_file()
    return is_text and extend(EMPTY, path.read_bytes().replace(b"\r\n", b"\n")) == tuple(seal)


def _implausible_file(run: Path, record: Record) -> str | None:
    """A run that is unfinished, or of format 1, has no checksums. Its files must still agree."""
    points, n = files.read_points(run), files.count_episodes(run)
    last = points[-1] if points else {"episode": 0}
    final = {tag: x for tag, x in record.get("final", {}).items() if x is not None}
    lines = files.read_bytes(run / files.SCALARS).count(b"\n")
    if len(points) != lines or not all("step" in x and "episode" in x for x in points):
        return files.SCALARS
    if (final and last != final) or (points and points[0]["step"] != 0):
        return files.SCALARS
    enough = n == record["episode"] if final else n >= last["episode"]
    chunks = (chunk for _, chunk in files.episode_chunks(run, n))
    if not enough or any((x["truncated"] > 1).any() or not x["length"].all() for x in chunks):
        return files.EPISODES
    if final and (run / files.AGENT).exists() and not _is_whole_archive(run / files.AGENT):
        return files.AGENT
    try:
        texts = files.read_json(run / files.INPUTS, dict[str, str]) if final else {}
    except files.Unreadable:
        return files.INPUTS
    if final and {key: sources.digest(text) for key, text in texts.items()} != record["inputs"]:
        return files.INPUTS
    return None


def _is_whole_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile, OSError, ValueError, NotImplementedError:
        return False
