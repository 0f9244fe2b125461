"""A study's question and claims, stated beforehand, and what the data say of them."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import yaml

from rl.analysis import stats
from rl.analysis.comparison import compare_pairs
from rl.analysis.load import Runs, config_keys, load_runs, rows_of
from rl.analysis.metrics import METRICS, Metric
from rl.analysis.scoring import Metrics, evidence, metrics_for, scores
from rl.config.labels import differing
from rl.config.tree import sort_key, spell
from rl.errors import InputError, unknown
from rl.origin.sources import shipped


class Claim(msgspec.Struct, forbid_unknown_fields=True):
    """That the arm `higher` has a higher `metric` than the arm `lower`."""

    text: str
    metric: str
    higher: str
    lower: str
    env: str | None = None  # every task, unless one is named


class Factors(msgspec.Struct, forbid_unknown_fields=True):
    keys: tuple[str, str]
    where: str = ""


class Experiment(msgspec.Struct, forbid_unknown_fields=True):
    question: str = ""
    title: str = ""
    metric: str | None = None  # for the first table
    names: dict[str, str] = {}  # readable ones, for tasks, arms and metrics
    references: dict[str, tuple[float, float]] = {}  # by task
    focus: str = ""  # filters for the arms that are compared and drawn
    metrics: dict[str, Metric] = {}
    claims: list[Claim] = []
    factors: Factors | None = None
    figures: list[dict[str, Any]] = []

    def all_metrics(self, runs: pd.DataFrame) -> dict[str, Metric]:
        known = metrics_for(runs) | self.metrics
        names = {*known, *runs.get("metric", ())}  # a table of scores has its own
        for name in filter(None, [self.metric, *(claim.metric for claim in self.claims)]):
            if name not in names:
                raise unknown("metric", name, names)
        return {name: Metric(name) for name in names - known.keys()} | known


def experiment_for(study: str, arms: set[str]) -> Experiment:
    """The user's own file, or a shipped one if these are the arms that it speaks of."""
    own, ours = (
        folder / f"{study}.yaml" for folder in (Path("experiments"), shipped("experiments"))
    )
    if own.exists() and own.resolve() != ours.resolve():
        return read_experiment(own)
    experiment = read_experiment(ours) if ours.exists() else Experiment()
    return (
        experiment if any({c.higher, c.lower} & arms for c in experiment.claims) else Experiment()
    )


def read_experiment(path: str | Path) -> Experiment:
    try:
        experiment = msgspec.convert(
            yaml.safe_load(Path(path).read_bytes()), Experiment, strict=False
        )
    except (OSError, yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    return experiment


def check_claims(
    runs: Runs, experiment: Experiment | str | Path, at_step: int | None = None
) -> pd.DataFrame:
    """A row for each claim and task. Holm's correction covers them all."""
    if not isinstance(experiment, Experiment):
        experiment = read_experiment(experiment)
    metrics = experiment.all_metrics(runs := load_runs(runs))
    return tested(runs, experiment, at_step, metrics).drop(columns="seeds_needed")


def tested(
    runs: Runs, experiment: Experiment, at_step: int | None, metrics: Mapping[str, Metric]
) -> pd.DataFrame:
    table = scores(runs, at_step, metrics)
    if table.study.nunique() > 1:
        raise InputError("give the runs of one study")
    rows, pairs = [], []
    for claim in experiment.claims:
        for task in [claim.env] if claim.env else table.env.unique():
            some = table[(table.env == task) & (table.metric == claim.metric)]
            pairs.append(
                (
                    some[some.arm == claim.higher],
                    some[some.arm == claim.lower],
                    metrics[claim.metric],
                )
            )
            absent = [arm for arm in (claim.higher, claim.lower) if arm not in set(table.arm)]
            note = "; ".join(str(unknown("arm", arm, table.arm)) for arm in absent)
            note = note if task in set(table.env) else str(unknown("task", task, table.env))
            rows.append(
                msgspec.structs.asdict(claim) | {"env": task, "claim": claim.text, "note": note}
            )
    for row, result in zip(rows, compare_pairs(pairs)):
        outcome = {1: "supported", -1: "contradicted", 0: "inconclusive"}[result["found"]]
        notes = result["notes"]
        row |= result | {"verdict": outcome, "note": row["note"] or "; ".join(notes)}
    columns = (
        "claim env metric higher lower n_a n_b difference ci_low ci_high p p_holm verdict note"
    )
    return pd.DataFrame(rows, columns=[*columns.split(), "seeds_needed"])


def effects(
    runs: Runs,
    keys: tuple[str, str] | None = None,
    at_step: int | None = None,
    metrics: Metrics = METRICS,
) -> pd.DataFrame:
    """Both main effects and the interaction, on each task that has one arm in each of 2×2 cells.

    The keys are by default the two that vary. A main effect is the score at a key's higher value
    minus the score at its lower value, averaged over the other key.
    """
    runs, rows = load_runs(runs), []
    contrasts: list[list[float]] = [[-0.5, -0.5, 0.5, 0.5], [-0.5, 0.5, -0.5, 0.5], [1, -1, -1, 1]]
    for (study, task), of_task in runs.groupby(["study", "task"], sort=False):
        pair: Any = keys or differing(rows_of(of_task.drop_duplicates("arm")[config_keys(runs)]))
        arms = cells(of_task, pair) if len(pair) == 2 else {}
        if len(arms) != 4:
            continue
        for metric, table in scores(of_task, at_step, metrics).groupby("metric", sort=False):
            groups = [evidence(table[table.arm == arm]) for arm in arms.values()]
            if all(map(len, groups)):
                for name, weights in zip([*pair, "interaction"], contrasts):
                    estimate = stats.contrast(stats.at_worst(groups), weights)
                    rows.append((study, task, metric, name.removeprefix("agent."), *estimate))
    return pd.DataFrame(
        rows, columns=["study", "env", "metric", "effect", "estimate", "ci_low", "ci_high"]
    )


def cells(runs: pd.DataFrame, keys: tuple[str, str]) -> dict[tuple[str, str], str]:
    """The arm in each cell of a grid over two keys; empty unless each has exactly one."""
    if not set(keys) <= set(runs):
        return {}
    arms = runs.dropna(subset=list(keys)).drop_duplicates("arm")
    found = {(spell(a), spell(b)): arm for a, b, arm in zip(arms[keys[0]], arms[keys[1]], arms.arm)}
    levels = [list(dict.fromkeys(map(spell, sorted(arms[key], key=sort_key)))) for key in keys]
    grid: list[Any] = list(product(*levels))
    whole = len(grid) == len(found) == len(arms) and min(map(len, levels)) > 1
    return {cell: found[cell] for cell in grid} if whole else {}
