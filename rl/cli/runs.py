"""List, inspect, verify and remove stored runs."""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import yaml

from rl.cli import Parser, folder_and_filters
from rl.errors import InputError
from rl.store import arms, files
from rl.store.catalog import Row
from rl.store.filters import current, scan, select
from rl.view import text

MAX_SHOWN = 5
SHOWN = "config", "libraries", "commits", "data", "backend", "seconds", "final"


def main(argv: list[str]) -> int:
    parser = Parser("runs", "Filters: study=cliff agent.lr=0.1 status=failed superseded=true")
    parser.add_argument("action", choices=["ls", "show", "verify", "rm"])
    parser.add_argument("words", nargs="*", metavar="RUNS|FILTER")
    parser.add_argument("-y", "--yes", action="store_true", help="remove without asking")
    args = parser.parse_intermixed_args(argv)
    folder, filters = folder_and_filters(args.words)
    if args.action == "verify":
        return _verify(folder, filters)
    every = scan(folder, filters)
    if args.action == "show":
        rows = current(every, folder, filters)
    else:  # removing an arm takes its older versions too, and the listing shows them first
        rows = [row for row in select(every, filters) if not row["copy"]]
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


def _verify(folder: str, filters: list[str]) -> int:
    from rl.runner.verify import verify

    checks = verify(folder, filters)
    rows = [check.summary() for check in checks]
    text.show(text.table(list(rows[0]), [list(map(str, row.values())) for row in rows]))
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row["result"]] += row["runs"]
    print("Runs: " + ", ".join(f"{n:,} {result}" for result, n in counts.items()))
    return int(any(x.result in ("differs", "skipped") and not x.row["superseded"] for x in checks))


def _list(rows: list[Row]) -> None:
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row in rows:
        version = " ".join([row["version"], *(x for x in ("superseded", "pending") if row[x])])
        version += " verified" * (row["counts_as"] != row["version"])
        groups[row["study"], row["task"], row["arm"], version][row["status"]] += 1
    lines = [
        [*key, ", ".join(f"{n} {s}" for s, n in counts.items())] for key, counts in groups.items()
    ]
    text.show(text.table(["study", "task", "arm", "version", "runs"], lines))


def _show(rows: list[Row]) -> None:
    for row in rows[:MAX_SHOWN]:
        record = files.readable_record(Path(row["path"]))
        details = {key: record[key] for key in SHOWN if key in record}
        print(f"# {row['path']}\nstatus: {row['status']}\ncommand: {record.get('command')}")
        print(yaml.safe_dump(details, sort_keys=False, default_flow_style=None, width=100))
        if row["error"]:
            print(record.get("traceback") or row["error"])
    if len(rows) > MAX_SHOWN:
        print(f"{len(rows) - MAX_SHOWN} more runs match; add a filter such as seed=0.")
