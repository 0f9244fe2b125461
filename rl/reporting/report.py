"""A folder of tables, figures and pages for each study, from stored runs alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rl.analysis import claims
from rl.analysis.load import Runs, frame, load_runs, read_log, seconds_at
from rl.analysis.references import References, check_references
from rl.errors import InputError, unknown, warn
from rl.reporting import commands, fonts, gallery
from rl.reporting.curve_figures import AXES
from rl.reporting.evidence import Evidence
from rl.reporting.folder import Folder
from rl.reporting.names import Names
from rl.reporting.page import Page
from rl.reporting.style import Style
from rl.store.catalog import Row
from rl.store.filters import current, scan, select


def report(
    runs: Runs = "runs",
    *filters: str,
    out: str | Path = "reports",
    baseline: str | None = None,
    at_step: int | None = None,
    style: Style | None = None,
    experiment: str | Path | None = None,
    metric: str | None = None,
    x: str | None = None,
    references: References | None = None,
    workers: int = 1,
    command: str | None = None,
) -> list[Path]:
    """Write OUT/STUDY for each study among the runs, and return those folders.

    `metric` leads the report, and curves run over `x`: step, episode or seconds. `workers` forks
    to draw, on Linux. `command` is shown as the one that makes the report.
    """
    style, rows = style or Style(), list[Row]()
    if x is not None and x not in AXES:
        raise unknown("axis", x, AXES)
    if isinstance(runs, pd.DataFrame):
        table = load_runs(runs, *filters)
    else:
        rows = scan(runs, filters)
        table = frame(current(rows, runs, filters))
    if table.empty:
        studies = ", ".join(load_runs(runs).study.unique()) or "none"
        if not isinstance(runs, pd.DataFrame) and any(
            row["superseded"] for row in select(rows, filters)
        ):
            raise InputError("only superseded runs match; add superseded=true to report on them")
        raise InputError(f"no runs match {' '.join(filters)}; the studies there: {studies}")
    if at_step is not None and at_step > max(
        read_log(p)["step"].max(initial=0) for p in table.path
    ):
        raise InputError(f"no run reached step {at_step}")
    for task in (references or {}).keys() - set(table.task):
        raise unknown("task in the references", task, table.task)
    check_references(references or {})
    others = [*table.task.unique(), *table.env.unique(), *table.agent.unique()]
    experiments = {
        name: _experiment(str(name), group, experiment, metric)
        for name, group in table.groupby("study")
    }
    metrics = {
        name: each.all_metrics(table[table.study == name]) for name, each in experiments.items()
    }
    arms = list(table.arm.unique())
    labels = _spellings(arms) | {name: name for name in style.names.values()}
    style = style.by_label(labels)
    style.check(arms, [*others, *(name for each in metrics.values() for name in each)])
    table, rest = style.arrange(table)
    if baseline is not None:
        label = labels.get(baseline, baseline)
        if (baseline := style.names.get(label, label)) not in set(table.arm):
            raise unknown("baseline arm", baseline, table.arm)
    if x == "seconds" and not any(seconds_at(path, np.zeros(1)) is not None for path in table.path):
        raise InputError("these runs did not record their training time, so x cannot be seconds")
    if command is None:
        options = {
            "out": out if out != "reports" else None,
            "baseline": baseline,
            "at-step": at_step,
        }
        options |= {"experiment": experiment, "metric": metric, "x": x}
        folder = None if isinstance(runs, pd.DataFrame) else str(runs)
        command = commands.of_report(folder, filters, options, style, references or {})

    pages = []  # all are checked before any is written
    for name, group in table.groupby("study"):
        stated, tasks = experiments[name], set(group.task)
        for claim in stated.claims:
            claim.higher, claim.lower = (style.names.get(x, x) for x in (claim.higher, claim.lower))
        for task in stated.references.keys() - tasks if not filters else ():
            warn(str(unknown("task in the experiment's references", task, tasks)))
        given = stated.references | dict(references or {})
        stated.references = {task: pair for task, pair in given.items() if task in tasks}
        check_references(stated.references)
        look = replace(rest, font=fonts.quick(style.font), names=stated.names | dict(rest.names))
        if len(set(map(look.shown.arm, group.arm.unique()))) < group.arm.nunique():
            raise InputError("two arms cannot share a name")
        focus = gallery.where(group, stated.focus)
        own = baseline if baseline in set(group.arm) else None
        found = Evidence(
            group, group if focus.empty else focus, stated, metrics[name], own, at_step, look.shown
        )
        if (
            stated.metric
            and (group.status == "finished").any()
            and stated.metric not in set(found.scores.metric)
        ):
            known = ", ".join(found.scores.metric.unique())
            raise InputError(f"no run of {name} has the metric {stated.metric}; they have {known}")
        listed = [gallery.from_entry(entry) for entry in stated.figures]
        trials = [x for x in rows if x["study"] == f"{name}-tuning" and not x["superseded"]]
        beside = _left_out(rows, group), trials
        pages.append(Page(found, listed, *beside, look, x, command, Folder(Path(out) / name)))
    return [page.write(workers) for page in pages]


def _spellings(arms: Sequence[str]) -> dict[str, str]:
    """An arm may be given by its label, as a report shows it, or without "(imported)"."""
    ways = Names().arm, lambda arm: arm.removesuffix(" (imported)"), str
    return {spelled(arm): arm for spelled in ways for arm in arms}


def _experiment(
    study: str, runs: pd.DataFrame, path: str | Path | None, metric: str | None
) -> claims.Experiment:
    stated = claims.read_experiment(path) if path else claims.experiment_for(study, set(runs.arm))
    stated.metric = metric or stated.metric
    return stated


def _left_out(rows: Sequence[Row], runs: pd.DataFrame) -> list[Row]:
    """Other versions of these runs' arms."""
    study, arms, shown = runs.study.iloc[0], set(runs.arm_id), set(runs.path)
    old = (row for row in rows if (row["superseded"] or row["pending"]) and row["study"] == study)
    return [row for row in old if row["arm_id"] in arms and row["path"] not in shown]
