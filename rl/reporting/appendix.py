"""How the runs were made: their settings, compute time, notes and commands."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rl.analysis.load import rows_of
from rl.config.labels import differing
from rl.config.tree import flatten, spell
from rl.reporting import commands
from rl.reporting.markup import Block
from rl.reporting.names import Names
from rl.store import files, listing
from rl.store.catalog import Row
from rl.store.names import to_stored

SIDE_BY_SIDE = 6  # arms, past which each gets a row and not a column
MAX_COMMANDS = 50


def settings(runs: pd.DataFrame, names: Names) -> Iterator[Block]:
    yield Block("h2", "Settings")
    for task, of_task in runs[~runs.imported].groupby("task", sort=False):
        first = of_task.drop_duplicates("arm")
        records = dict(zip(first.arm, (files.readable_record(Path(x)) for x in first.path)))
        configs = {arm: flatten(to_stored(x["config"])) for arm, x in records.items() if x}
        plain = {arm: _by_part(config) for arm, config in configs.items()}
        for config in *configs.values(), *plain.values():
            del config["seed"]
        name, keys = names.task(str(task)), _differing(list(plain.values()))
        blocks = []
        if keys:
            cells = {
                names.arm(arm): [spell(x[key]) if key in x else "" for key in keys]
                for arm, x in plain.items()
            }
            table = pd.DataFrame(cells, keys).rename_axis("Key")
            table = table if len(cells) <= SIDE_BY_SIDE else table.T.rename_axis("Arm")
            blocks.append(Block("table", table.reset_index(), "The settings that differ."))
        by_agent = {config["agent.name"]: arm for arm, config in reversed(configs.items())}
        for arm in reversed(by_agent.values()):
            text = "\n".join(
                f"{key}: {spell(x)}".replace("\n", "\n  ") for key, x in configs[arm].items()
            )
            blocks.append(
                Block("details", [Block("code", text)], f"The whole config of {names.arm(arm)}")
            )
        if runs.task.nunique() > 1:
            blocks = [Block("details", blocks, name)]
        yield from blocks
    if runs.imported.any():
        yield Block("p", "The settings of imported runs are not known.")


def _by_part(config: dict) -> dict:
    """The user's own network, say, stands in the row of `agent.network`."""
    return {re.sub(r"(\..+)\._target_$", r"\1", key): x for key, x in config.items()}


def _differing(configs: Sequence[dict]) -> list[str]:
    """Among the arms that have the key, or the part that it belongs to."""
    found = []
    for key in differing(configs):
        part = ".".join(key.split(".")[:2])
        values = {spell(x.get(key)) for x in configs if key in x or part in x}
        found += [key] * (len(values) > 1 and key not in ("agent._target_", "agent.name"))
    return found


def compute(runs: pd.DataFrame, tuning: Sequence[Row], names: Names) -> Iterator[Block]:
    yield Block("h2", "Compute")
    timed = runs[runs.seconds.notna()]
    text = f"Runs: {len(runs):,}. Arms: {len(runs.drop_duplicates(['task', 'arm'])):,}."
    if len(timed):
        total = listing.duration(timed.seconds.sum())
        text += f" They took {total} of one core, including evaluation but not compiling."
    text += f" Runs whose time is not known: {len(runs) - len(timed):,}." * (len(timed) < len(runs))
    if tuning:
        total = listing.duration(listing.compute_seconds(tuning))
        text += f" Tuning took {len(tuning):,} more runs and {total}."
    yield Block("p", text)
    rows = [
        (
            names.task(task),
            names.arm(arm),
            len(x),
            listing.duration(x.seconds.mean()),
            ", ".join(x.backend.dropna().unique()),
        )
        for (task, arm), x in timed.groupby(["task", "arm"], sort=False)
    ]
    if rows:
        table = pd.DataFrame(rows, columns=["Task", "Arm", "Runs", "Time per run", "Backend"])
        yield Block("details", [Block("table", table)], "By arm")


def labels(runs: pd.DataFrame, names: Names) -> Iterator[Block]:
    found: dict[tuple[str, ...], int] = {}
    for row in rows_of(runs[["task", "arm", "note", "tags"]]):
        if row["note"] or row["tags"]:
            tags = ", ".join(map(spell, row["tags"]))
            key = names.task(row["task"]), names.arm(row["arm"]), tags, str(row["note"])
            found[key] = found.get(key, 0) + 1
    if found:
        rows = [(*key[:2], n, *key[2:]) for key, n in found.items()]
        yield Block("h2", "Notes and tags")
        yield Block("table", pd.DataFrame(rows, columns=["Task", "Arm", "Runs", "Tags", "Note"]))


def regenerate(runs: pd.DataFrame, analyze: str) -> Iterator[Block]:
    lines = commands.of_runs(runs)
    more = [f"# and {len(lines) - MAX_COMMANDS:,} more"] * (len(lines) > MAX_COMMANDS)
    yield Block("h2", "Commands")
    yield Block("p", "These commands made the runs and this report.")
    yield Block("code", "\n".join([*lines[:MAX_COMMANDS], *more, analyze]))
