"""Listings as plain text. rich takes a millisecond a line, and a listing may have thousands."""

import time
from collections.abc import Sequence

from rl.store import listing
from rl.store.catalog import Row


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that are empty throughout are left out."""
    columns = [(name, cells) for name, *cells in zip(header, *rows) if any(cells)]
    padded = []
    for name, cells in columns:
        texts = [x if x.isprintable() else repr(x)[1:-1] for x in (name, *cells)]
        width = max(map(len, texts))
        padded.append([text.ljust(width) for text in (texts[0], "─" * width, *texts[1:])])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded))


def of_runs(lines: Sequence[Row], sort: str | None) -> str:
    metrics = ["final_return", "final_regret"]
    metrics += [sort] if sort and f"{sort}_sd" in lines[0] and sort not in metrics else []
    header = ["study", "task", "arm", "seed", "version", "runs"]
    header += [*(name.replace("_", " ") for name in metrics), "date", "compute", "tags", "note"]
    rows = [
        [
            *(str(line.get(key, "")) for key in ("study", "task", "arm", "seed")),
            " ".join(
                [line["version"], *(x for x in ("superseded", "pending", "verified") if line[x])]
            ),
            _counts(line),
            *(_spread(line[name], line[f"{name}_sd"]) for name in metrics),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(line["time"])),
            "" if line["seconds"] is None else listing.duration(line["seconds"]),
            ",".join(line["tags"]),
            line["note"],
        ]
        for line in lines
    ]
    return table(header, rows)


def _counts(line: Row) -> str:
    counts = ", ".join(f"{n} {status}" for status, n in line["statuses"].items())
    return counts if line["progress"] is None else f"{counts} (at {line['progress']:.0%})"


def of_values(values: list[float]) -> str:
    return _spread(*listing.spread(values))


def _spread(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return ""
    text = f"{round(mean, 12):z.4g}"  # as in a report, so that rounding error reads as 0
    return text if deviation is None else f"{text} ± {round(deviation, 12):.3g}"
