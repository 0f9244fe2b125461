"""What a reader must know about the runs behind a report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from rl.analysis.load import read_log
from rl.analysis.metrics import METRICS
from rl.analysis.scoring import imported_grid, regret_is_dust, shared_steps
from rl.analysis.stats import ENOUGH_SEEDS
from rl.config.labels import EDITION
from rl.config.tree import spell
from rl.reporting.names import Names, listing
from rl.store import files
from rl.store.arms import read_notes
from rl.store.catalog import Row


def notes(
    runs: pd.DataFrame,
    scores: pd.DataFrame,
    left_out: Sequence[Row],
    at_step: int | None,
    names: Names,
) -> Iterator[str]:
    runs = runs.assign(arm=runs.arm.map(cache(names.arm)), task=runs.task.map(cache(names.task)))
    scores = scores.assign(env=scores.env.map(cache(names.task)))
    counted = scores[scores.state != "missing"].groupby(["env", "arm"]).seed.nunique()
    if (counted < ENOUGH_SEEDS).any():
        yield f"Results from fewer than {ENOUGH_SEEDS} seeds are exploratory."
    if runs.imported.any():
        yield (
            "Imported runs come from other programs' logs, whose evaluations may follow other "
            "rules. They have only the metrics that those logs support."
        )
    lost = runs[runs.status != "finished"].fillna({"error": ""})
    for (task, arm, status, error), group in lost.groupby(
        ["task", "arm", "status", "error"], sort=False
    ):
        seeds = listing(map(str, group.seed), 12)
        yield f"{task}, {arm}: seed {seeds} {status}" + (f" ({error})." if error else ".")
    yield from _versions(runs, left_out)
    yield from _editions(runs)
    for task, of_task in runs.groupby("task", sort=False):
        if scores.budget[scores.env == task].nunique() > 1:
            yield f"{task}: the arms' budgets are unequal. --at-step N compares them at one step."
        arms = of_task.drop_duplicates("arm")
        found = [read_notes(Path(path).parent).tuned.values() for path in arms.path]
        if any(edge := [any(key["edge"] for key in keys) for keys in found]):
            yield (
                f"{task}: for {listing(arms.arm[edge])}, tuning ended at the edge of the values "
                "tried. If the key allows values beyond it, one of those may do better."
            )
        tuned = list(map(bool, found))
        if any(tuned) and not all(tuned):
            yield f"{task}: only {listing(arms.arm[tuned])} had settings tuned in this study."
        if at_step is None and (grid := imported_grid(of_task)) is not None:
            yield (
                f"{task}: metrics over training use only the {len(grid)} steps at which the "
                "imported runs were evaluated. At each step, a run's latest evaluation counts."
            )
        elif at_step is None and (sparse := _seldom_evaluated(arms)):
            yield (
                f"{task}: {listing(sparse)} had far fewer evaluations than other arms, so metrics "
                "over training are not comparable. Give all arms the same eval.every."
            )
        if regret_is_dust(of_task):
            yield f"{task}: regret is left out, as env.gamma discounts the goal to almost 0."
        if of_task.get("task.repeatable", pd.Series()).eq(False).any():
            yield f"{task}: this task is not repeatable: the same seed gives different results."
        for reason in of_task.get("task.inexact", pd.Series()).dropna()[:1]:
            yield f"{task}: exact metrics stop where the task contradicted its table: {reason}."
        if at_step is not None:
            yield from _scoring_step(str(task), of_task, at_step)
        direct = of_task[(of_task.version == of_task.counts_as) & ~of_task.superseded]
        yield from _shared_code(str(task), direct.drop_duplicates("arm"))


def _seldom_evaluated(arms: pd.DataFrame) -> list[str]:
    logs = ((x.arm, read_log(x.path)) for x in arms.itertuples() if x.status == "finished")
    counts = {
        arm: np.isfinite(log["eval/return"]).sum() for arm, log in logs if "eval/return" in log
    }
    return [arm for arm, n in counts.items() if 2 * n < max(counts.values())]


def _versions(runs: pd.DataFrame, left_out: Sequence[Row]) -> Iterator[str]:
    if superseded := sum(row["superseded"] for row in left_out):
        yield f"Older runs left out, because their code or input files have changed: {superseded}."
    if pending := dict.fromkeys(row["arm"] for row in left_out if row["pending"]):
        yield f"A newer version of {', '.join(pending)} has no result yet, and is left out."
    if old := ", ".join(runs.version[runs.superseded].unique()):
        yield f"This report includes superseded runs, of version {old}."
    if carried := (runs.version != runs.counts_as).sum():
        yield (
            f"Runs made by other code or libraries, and verified since: {carried}. "
            "One seed of each of their arms was trained again, and gave identical results."
        )


def _editions(runs: pd.DataFrame) -> Iterator[str]:
    tasks = [task.partition(EDITION) for task in runs.task.unique()]
    for name, n in Counter(name for name, mark, _ in tasks if mark).items():
        if n > 1:
            yield (
                f"{name} was edited between runs, so its {n} versions count as different tasks. To "
                "compare their arms, run the older ones again. If the edit changes no result, "
                "verifying them is quicker: use tdlab runs verify, or rl.verify in a script."
            )


def _scoring_step(task: str, runs: pd.DataFrame, at_step: int) -> Iterator[str]:
    steps = shared_steps(runs, at_step, METRICS)["eval/return"]
    remedy = f"Give every arm a budget in steps, and an eval.every that divides {at_step}."
    if 0 < len(steps) < 5:
        yield f"{task}: the runs share only {len(steps)} evaluations for metrics over training."
    if not len(steps):
        yield f"{task}: evaluations are not scored, as the runs share no step. {remedy}"
    elif steps[-1] < at_step:
        yield f"{task}: evaluations are scored at step {steps[-1]:,}, the last that all runs share."
    elif late := [
        arm
        for arm, path in zip(runs.arm, runs.path)
        if (log := read_log(path))["step"].max(initial=0) >= at_step
        and at_step not in log["step"][~np.isnan(log["eval/return"])]
    ]:
        yield f"{task}: {', '.join(dict.fromkeys(late))} had no evaluation at that step. {remedy}"


def _shared_code(task: str, arms: pd.DataFrame) -> Iterator[str]:
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for arm, path in zip(arms.arm, arms.path):
        record = files.readable_record(Path(path))
        made_of = record.get("sources", {}) | record.get("libraries", {}) | record.get("data", {})
        for name, version in made_of.items():
            users[name][version].append(arm)
    splits = defaultdict(list)
    for name, versions in sorted(users.items()):
        if len(versions) > 1:
            splits[" against ".join(", ".join(group) for group in versions.values())].append(name)
    for split, names in splits.items():
        listed = ", ".join(names)
        yield f"{task}: shared code or data differs ({listed}) for {split}. Run them again."


def tuning(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for run in runs.drop_duplicates(["task", "arm"]).itertuples():
        for key, found in read_notes(Path(run.path).parent).tuned.items():
            among, kind = spell(found["grid"]), "grid"
            if "scale" in found:
                among, kind = " to ".join(map(spell, found["grid"])), "interval"
            flag = f"on the {kind}'s edge" * found["edge"]
            rows.append((run.task, run.arm, key, spell(found["value"]), among, flag))
    return pd.DataFrame(rows, columns=["env", "arm", "key", "winner", "grid", "note"])
