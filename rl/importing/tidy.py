"""A table of many runs, with a row for each agent, task, seed and step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from rl.errors import InputError, warn
from rl.importing.log import KNOWN, OURS, Log, add_series
from rl.importing.sheet import Sheet
from rl.origin import reads

NEEDED = "seed", "step", "value"


def logs(table: Sheet, tags: Mapping[str, str], seen: set[str]) -> Iterator[Log]:
    """Without a column `tag`, all values have the tag `value`. Adds the tags to `seen`."""
    (values,), steps, seeds = table.numbers("value"), table.counts("step"), table.counts("seed")
    agents, tasks = _names(table, "agent"), _names(table, "task", "env")
    spellings = {tag.lower(): tag for tag in (*OURS, *KNOWN, *tags)}
    written = _names(table, "tag", "metric")
    named = {x: spellings.get(x.lower(), x) if x else "value" for x in set(written)}
    theirs = [named[x] for x in written]
    seen.update(theirs)
    runs: dict[tuple, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    repeats = 0
    for agent, task, seed, tag, step, value in zip(agents, tasks, seeds, theirs, steps, values):
        series = runs[seed, agent, task][tag]
        repeats += step in series
        series[step] = value
    if repeats:
        _check_for_settings(table, list(zip(agents, tasks, seeds, theirs, steps)))
        warn(f"{table.path}: {repeats:,} rows repeat a run's step; the last value of a step counts")
    for (seed, agent, task), found in runs.items():
        log = Log(
            str(table.path.resolve()),
            reads.digest(table.path),
            tabled=True,
            seed=seed,
            agent=agent,
            task=task,
        )
        add_series(log, {tag: sorted(series.items()) for tag, series in found.items()}, tags)
        yield log


def _check_for_settings(table: Sheet, keys: list[tuple]) -> None:
    """Rows that a further column tells apart are other runs, and no repeats."""
    for name, cells in table.columns.items():
        is_setting = name != "value" and len(set(cells)) <= max(2, len(cells) // 2)
        if is_setting and len(set(zip(keys, cells))) > len(set(keys)):
            raise InputError(
                f"{table.path} has runs that differ only in the column {name}; "
                "add its values to the agents' names"
            )


def _names(table: Sheet, *columns: str) -> list[str | None]:
    """None throughout, if it has no such column."""
    if not (column := next((name for name in columns if name in table.columns), None)):
        return [None] * len(table.lines)
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(table.columns[column]):
        if not name:
            line = table.line(column, name)
            raise InputError(f"{table.path}, line {line}: the {column} is missing")
        if (first := spellings.setdefault(name.lower(), name)) != name:
            raise InputError(f"{table.path} has the {column}s {first} and {name}; spell them alike")
    return list(table.columns[column])
