"""The commands that made a study's runs."""

import shlex
from pathlib import Path

import pandas as pd

from rl.config.tree import spell
from rl.origin.reads import nearby
from rl.store import extras
from rl.store.names import from_stored


def of_runs(runs: pd.DataFrame) -> list[str]:
    """In the order that they were given, and then those of later evaluations."""
    made = runs.sort_values("time").command.dropna() if "command" in runs else ()
    later: dict[str, None] = {}
    for row in runs[runs.evaluations.map(bool)].drop_duplicates(["task", "arm"]).itertuples():
        for name, each in extras.current_evaluations(Path(row.path)).items():
            changes = [f"{key}={spell(x)}" for key, x in from_stored(each.changes).items()]
            words = ["eval", str(nearby(Path(row.path).parents[1])), f"task={row.task}"]
            words += ["--episodes", str(each.episodes), "--name", name]
            later[f"tdlab {shlex.join(words + ['--set', *changes] * bool(changes))}"] = None
    return list(dict.fromkeys([*made, *later]))


def with_seeds(runs: pd.DataFrame, n: int) -> list[str]:
    """The same training commands, with the seeds that the runs have and enough more."""
    trained = runs[~runs.imported].sort_values("time").drop_duplicates(["task", "arm"], keep="last")
    first, found = int(runs.seed.min()), []
    seeds = f"seed=range({first},{first + n})" if first else f"seed=range({n})"
    for command in trained.command.dropna():
        words = [word for word in shlex.split(command) if not word.lstrip("+").startswith("seed=")]
        flag = ["-m"] * (not {"-m", "--multirun"} & set(words))
        found.append(shlex.join([*words[:2], *flag, *words[2:], seeds]))
    return list(dict.fromkeys(found))
