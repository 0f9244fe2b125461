"""What a reader must know about the runs behind a report."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rl.analysis.stats import ENOUGH_SEEDS
from rl.analysis.tables import regret_is_dust
from rl.config.tree import spell
from rl.store import files
from rl.store.arms import NOTES


def notes(runs: pd.DataFrame, scores: pd.DataFrame, superseded: int) -> Iterator[str]:
    counted = scores[scores.state != "missing"].groupby(["env", "arm"]).seed.nunique()
    if (counted < ENOUGH_SEEDS).any():
        yield f"Results from fewer than {ENOUGH_SEEDS} seeds are exploratory."
    lost = runs[runs.status != "finished"].fillna({"error": ""})
    for (task, arm, status, error), group in lost.groupby(
        ["task", "arm", "status", "error"], sort=False
    ):
        seeds = ", ".join(map(str, group.seed))
        yield f"{task}, {arm}: seed {seeds} {status}" + (f" ({error})." if error else ".")
    if superseded:
        yield f"Runs left out because other code or input files superseded them: {superseded}."
    for task, of_task in runs.groupby("task", sort=False):
        if scores.budget[scores.env == task].nunique() > 1:
            yield f"{task}: the arms' budgets are unequal. --at-step N compares them at one step."
        if regret_is_dust(of_task):
            yield f"{task}: regret is left out, as the goal is too far for env.gamma."
        yield from _shared_code(str(task), of_task.drop_duplicates("arm"))


def _shared_code(task: str, arms: pd.DataFrame) -> Iterator[str]:
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for arm, path in zip(arms.arm, arms.path):
        record = files.read_record(Path(path))
        for name, version in (record["sources"] | record["libraries"]).items():
            users[name][version].append(arm)
    splits = defaultdict(list)
    for name, versions in sorted(users.items()):
        if len(versions) > 1:
            splits[" against ".join(", ".join(group) for group in versions.values())].append(name)
    for split, names in splits.items():
        yield f"{task}: shared code differs ({', '.join(names)}) for {split}. Run them again."


def tuning(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for run in runs.drop_duplicates(["task", "arm"]).itertuples():
        for key, found in files.read_json(Path(run.path).parent / NOTES).get("tuned", {}).items():
            flag = "on the grid's edge" if found["edge"] else ""
            rows.append((run.task, run.arm, key, spell(found["value"]), spell(found["grid"]), flag))
    return pd.DataFrame(rows, columns=["env", "arm", "key", "winner", "grid", "note"])
