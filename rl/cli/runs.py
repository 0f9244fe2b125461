"""List, inspect, compare, label, verify and remove stored runs."""

import sys
from collections import Counter
from pathlib import Path

import msgspec

from rl.cli import Parser, listing_text
from rl.config.tree import split_tags
from rl.errors import InputError
from rl.store import arms, difference, extras, files, listing
from rl.store.catalog import Row
from rl.store.filters import current, folder_and_filters, listed, scan

MAX_SHOWN = 5
SHOWN = "config libraries commits data backend seconds final started_from reused imported"
ACTIONS = {
    "ls": "list arms with their scores, progress, date and compute time",
    "show": "print each run's config, and what went wrong",
    "diff": "compare two runs or arms; give each as a folder, or as filters in quotes",
    "label": "replace the note or the tags of runs",
    "verify": "retrain one seed of each arm; if it is identical, the arm's runs stay current",
    "rm": "remove runs",
}
OPTIONS = {"sort": "ls", "top": "ls", "seeds": "ls", "note": "label", "tags": "label", "yes": "rm"}


def main(argv: list[str]) -> int:
    actions = "".join(f"  {name:8}{purpose}\n" for name, purpose in ACTIONS.items())
    examples = "Filters: study=cliff agent.lr=0.1 status=failed tags=paper superseded=true"
    parser = Parser("runs", f"actions:\n{actions}\n{examples}")
    add = parser.add_argument
    add("action", choices=ACTIONS)
    add("words", nargs="*", metavar="RUNS|FILTER", help="a folder (default: runs), and filters")
    add("--sort", metavar="METRIC", help="ls: sort each task's arms by a metric, date or seconds")
    add("--top", type=int, metavar="N", help="ls: show only the first N lines of each task")
    add("--seeds", action="store_true", default=None, help="ls: print a line for each run")
    add("--note", metavar="TEXT", help="label: the new note")
    add("--tags", metavar="A,B", help="label: the new tags")
    add("-y", "--yes", action="store_true", default=None, help="rm: remove without asking")
    args = parser.parse_intermixed_args(argv)
    for option, action in OPTIONS.items():
        if getattr(args, option) is not None and action != args.action:
            raise InputError(f"--{option} goes with `runs {action}`")
    if args.action == "diff":
        return _diff(args.words)
    folder, filters = folder_and_filters(args.words)
    if args.action == "verify":
        return _verify(folder, filters)
    if args.action == "show":
        return _show(current(scan(folder, filters), folder, filters))
    rows = listed(folder, filters)  # removing an arm takes its older versions too
    if args.action == "label":
        return _label(rows, args.note, args.tags)
    _list(rows, bool(args.seeds), args.sort, args.top)
    return _remove(rows, args.yes) if args.action == "rm" else 0


def _list(rows: list[Row], by_seed: bool, sort: str | None, top: int | None) -> None:
    order = listing.ORDERS.get(sort or "")
    if sort and not order:
        from rl.analysis.finding import order_by

        order = order_by(sort, rows)
    print(listing_text.of_runs(listing.lines(rows, by_seed, order, top), sort))
    seconds = listing.compute_seconds(rows)
    print(
        f"\nRuns: {len(rows):,}." + f" Compute time: {listing.duration(seconds)}." * bool(seconds)
    )


def _diff(words: list[str]) -> int:
    roots = [
        word.removeprefix("out=") for word in words if word.startswith("out=") and " " not in word
    ]
    sides = [word for word in words if not word.startswith("out=") or " " in word]
    if len(sides) != 2:
        raise InputError("give two runs or arms, as in: diff 'study=a agent=dqn' study=b")
    rows = difference.differences(sides[0], sides[1], *roots[-1:])
    header = ["", "", "A", "B"]
    print(
        listing_text.table(header, rows)
        if rows
        else "Their config, code and libraries are the same."
    )
    return 0


def _label(rows: list[Row], note: str | None, tags: str | None) -> int:
    if note is None and tags is None:
        raise InputError("give --note TEXT, --tags A,B or both")
    names = None if tags is None else split_tags(tags)
    for row in rows:
        extras.label(Path(row["path"]), note, names)
    print(f"Labelled {len(rows):,} runs.")
    return 0


def _remove(rows: list[Row], sure: bool) -> int:
    if not sure:
        print(f"Remove these {len(rows)} runs permanently? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing removed.")
            return 1
    removed = sum(arms.remove(Path(row["path"])) for row in rows)
    left = f" {len(rows) - removed} are still running, and were kept." * (removed < len(rows))
    print(f"Removed {removed} runs.{left}")
    return 0


def _verify(folder: str, filters: list[str]) -> int:
    from rl.runner.verify import verify

    checks = verify(folder, filters)
    rows = [check.summary() for check in checks]
    print(listing_text.table(list(rows[0]), [list(map(str, row.values())) for row in rows]))
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row["result"]] += row["runs"]
    print("Runs: " + ", ".join(f"{n:,} {result}" for result, n in counts.items()))
    return int(any(x.result in ("differs", "skipped") and not x.row["superseded"] for x in checks))


def _show(rows: list[Row]) -> int:
    import yaml

    if not rows:
        raise InputError("no runs match")
    for row in rows[:MAX_SHOWN]:
        record = files.readable_record(Path(row["path"]))
        details = {key: record[key] for key in SHOWN.split() if key in record}
        details |= msgspec.to_builtins(extras.read(row["path"]))
        print(f"# {row['path']}\nstatus: {row['status']}\ncommand: {record.get('command')}")
        print(yaml.safe_dump(details, sort_keys=False, default_flow_style=None, width=100))
        if row["error"]:
            print(record.get("traceback") or row["error"])
    if len(rows) > MAX_SHOWN:
        print(f"{len(rows) - MAX_SHOWN} more runs match; add a filter such as seed=0.")
    return 0
