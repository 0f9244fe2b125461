"""TensorBoard's event files, and the CSV files that its page exports."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tensorboard.util.tensor_util import make_ndarray

from rl.importing.log import KNOWN, OURS, Series, check_tags, once_each
from rl.importing.sheet import Sheet
from rl.store import events

EXPORT = "wall time", "step", "value"
_EXPORTED = re.compile(r"(?:run[-_](.*))?[-_]tag-(.*)", re.IGNORECASE)


def read_events(paths: Sequence[Path]) -> dict[str, Series]:
    """Of one run. A later file is a later attempt."""
    attempts = sorted(filter(None, (list(_scalars(path)) for path in paths)))
    found = defaultdict(list)
    for scalars in attempts:
        seen = set()
        for _, tag, step, value in scalars:
            found[tag].append((step, value, tag not in seen))
            seen.add(tag)
    return {tag: once_each(values) for tag, values in found.items()}


def _scalars(path: Path) -> Iterator[tuple[float, str, int, float]]:
    for event in events.read(path):
        for value in event.summary.value if event.step >= 0 else ():
            if value.HasField("simple_value"):
                yield event.wall_time, value.tag, event.step, value.simple_value
            elif value.HasField("tensor") and not value.tensor.tensor_shape.dim:  # TensorFlow 2's
                number = make_ndarray(value.tensor)
                if number.dtype.kind in "fiu":
                    yield event.wall_time, value.tag, event.step, float(number)


def exported_names(path: Path) -> tuple[str, str]:
    """The run and the tag that a download's name gives, with `_` in place of each `/`."""
    named = _EXPORTED.fullmatch(path.stem)
    return (named[1] or path.stem, named[2]) if named else (path.stem, "value")


def read_export(table: Sheet, tags: Mapping[str, str]) -> tuple[str, Series, str | None]:
    """Its tag, its values, and our tag for it if that is known."""
    tag = exported_names(table.path)[1]
    tag = {x.replace("/", "_").lower(): x for x in (*OURS, *KNOWN, *tags)}.get(tag.lower(), tag)
    times, values = table.numbers("wall time", "value")
    rows = sorted(zip(times, table.counts("step"), values), key=lambda row: row[:2])
    ours = tags.get(tag) or tags.get("value") or KNOWN.get(tag)
    check_tags({tag: ours} if ours and ours in OURS else {})
    # An export may be a sample, so its points are not all the episodes.
    ours = ours and ours.replace("episodes/", "train/")
    return tag, once_each((step, value, False) for _, step, value in rows), ours
