"""The commands that made a study's runs."""

import shlex
from collections.abc import Container, Mapping, Sequence
from itertools import count, islice
from pathlib import Path

import pandas as pd

from rl.config.tree import spell
from rl.origin.reads import nearby
from rl.reporting.style import Style
from rl.store import extras
from rl.store.names import from_stored


def of_runs(runs: pd.DataFrame) -> list[str]:
    """In the order that they were given, and then those of later evaluations."""
    made = runs.sort_values("time").command.dropna() if "command" in runs else ()
    return list(dict.fromkeys([*made, *of_evaluations(runs)]))


def of_evaluations(runs: pd.DataFrame, only: Container[str] | None = None) -> list[str]:
    later = []
    for row in runs[runs.evaluations.map(bool)].drop_duplicates(["task", "arm"]).itertuples():
        for name, each in extras.current_evaluations(Path(row.path)).items():
            changes = [f"{key}={spell(x)}" for key, x in from_stored(each.changes).items()]
            words = ["eval", str(nearby(Path(row.path).parents[1])), f"task={row.task}"]
            words += ["--episodes", str(each.episodes), "--name", name]
            if only is None or name in only:
                later.append(f"tdlab {shlex.join(words + ['--set', *changes] * bool(changes))}")
    return list(dict.fromkeys(later))


def with_seeds(runs: pd.DataFrame, n: int, barred: set[int]) -> list[str]:
    """The same training commands, with the seeds that the runs have and enough more."""
    trained = runs[~runs.imported].sort_values("time").drop_duplicates(["task", "arm"], keep="last")
    have, found = set(runs.seed.tolist()), []
    free = (seed for seed in count(min(have)) if seed not in have and seed not in barred)
    every = sorted([*have, *islice(free, max(0, n - len(have)))])
    seeds = f"seed={','.join(map(str, every))}"
    if every[-1] - every[0] == len(every) - 1:
        seeds = f"seed=range({f'{every[0]},' * bool(every[0])}{every[-1] + 1})"
    for command in trained.command.dropna():
        words = [word for word in shlex.split(command) if not word.lstrip("+").startswith("seed=")]
        flag = ["-m"] * (not {"-m", "--multirun"} & set(words))
        found.append(shlex.join([*words[:2], *flag, *words[2:], seeds]))
    return list(dict.fromkeys(found))


def of_report(
    folder: str | None,
    filters: Sequence[str],
    options: Mapping[str, object],
    style: Style,
    references: Mapping[str, tuple[float, float]],
) -> str:
    """What a call from Python would be as a command."""
    plain, words = Style(), ["tdlab", "analyze", *filter(None, [folder]), *filters]
    looks = {key: getattr(style, key) for key in ("width", "font", "font_size", "smooth", "band")}
    looks = {key.replace("_", "-"): x for key, x in looks.items() if x != getattr(plain, key)}
    words += [f"--{key}={x}" for key, x in {**options, **looks}.items() if x is not None]
    words += [word for pair in style.names.items() for word in ("--name", *pair)]
    words += [str(x) for task, pair in references.items() for x in ("--reference", task, *pair)]
    words += ["--order", *style.order] * bool(style.order)
    return shlex.join(words) + "  # on a table of runs that was chosen in Python" * (folder is None)
