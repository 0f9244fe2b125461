"""List, inspect and remove stored runs."""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import yaml

from rl.cli import Parser, folder_and_filters
from rl.errors import InputError
from rl.store import arms, catalog, files
from rl.store.catalog import Row
from rl.view import text

MAX_SHOWN = 5


def main(argv: list[str]) -> int:
    parser = Parser("runs", "Filters: study=cliff agent.lr=0.1 status=failed superseded=true")
    parser.add_argument("action", choices=["ls", "show", "rm"])
    parser.add_argument("words", nargs="*", metavar="RUNS|FILTER")
    parser.add_argument("-y", "--yes", action="store_true", help="remove without asking")
    args = parser.parse_intermixed_args(argv)
    folder, filters = folder_and_filters(args.words)
    every = catalog.scan(folder)
    # Removing an arm takes its older versions too, and the listing shows them first.
    rows = (
        catalog.current(every, filters) if args.action == "show" else catalog.select(every, filters)
    )
    if not rows:
        raise InputError("no runs match")
    if args.action == "show":
        _show(rows)
        return 0
    _list(rows)
    if args.action == "ls":
        return 0
    if not args.yes:
        print(f"Remove these {len(rows)} runs for good? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing removed.")
            return 1
    removed = sum(arms.remove(Path(row["path"])) for row in rows)
    print(
        f"Removed {removed} runs."
        + f" {len(rows) - removed} are running, and stay." * (removed < len(rows))
    )
    return 0


def _list(rows: list[Row]) -> None:
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row in rows:
        version = row["version"] + " superseded" * row["superseded"]
        groups[row["study"], row["task"], row["arm"], version][row["status"]] += 1
    lines = [
        [*key, ", ".join(f"{n} {s}" for s, n in counts.items())] for key, counts in groups.items()
    ]
    text.show(text.table(["study", "task", "arm", "version", "runs"], lines))


def _show(rows: list[Row]) -> None:
    for row in rows[:MAX_SHOWN]:
        record = files.read_record(Path(row["path"]))
        details = {
            key: record[key] for key in ("config", "libraries", "commits", "final") if key in record
        }
        print(f"# {row['path']}\nstatus: {row['status']}\ncommand: {record['command']}")
        print(yaml.safe_dump(details, sort_keys=False, default_flow_style=None, width=100))
        if row["error"]:
            print(record.get("traceback") or row["error"])
    if len(rows) > MAX_SHOWN:
        print(f"{len(rows) - MAX_SHOWN} more runs match; add a filter such as seed=0.")
