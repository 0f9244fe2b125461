"""Brings a plan's runs into being, wherever suits them."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rl import chance
from rl.config.sweep import Request
from rl.cores import cores
from rl.errors import RunError
from rl.origin import sources
from rl.planning.arm import Arm, Batch, Entry
from rl.runner import cluster, job, pool, reuse
from rl.runner.progress import Progress
from rl.store import extras
from rl.store.arms import Study

QUICK_SECONDS = 2.0  # about what starting workers costs
MAX_NAMED = 5


def plan_name(plan: Sequence[Entry]) -> str:
    return "p" + sources.digest(json.dumps(sorted((e.arm.key, sorted(e.seeds)) for e in plan)))[:7]


def execute(
    plan: Sequence[Entry],
    study: Study,
    request: Request,
    command: str,
    watch: Any = None,
) -> int:
    """Makes the runs that are missing, and says how many those were."""
    try:
        for entry in plan:
            arm = entry.arm
            study.make_folder(arm.key, arm.version, arm.folder, arm.setup.script.to_bytes())
            study.ask_for(arm.key, arm.version, **entry.notes)
        names = {(e.notes["name"], e.notes["task"]) for e in plan if "name" in e.notes}
        study.release_names({entry.arm.key for entry in plan}, names)
        study.save_plan(plan_name(plan), {entry.arm.key: entry.seeds for entry in plan})
        _gather(plan, study, command)
        work = [batch for entry in plan for batch in entry.batches(entry.unmade)]
        explain(plan)
        for arm, _ in work:
            commits, arm.diff = request.tasks.git_state(frozenset(arm.code.files.values()))
            arm.extra |= {"commits": commits, "command": command}
        try:
            if work and cluster.wanted(request):
                cluster.run(work, request)
            elif work:
                single, settings = sum(len(entry.arms) for entry in plan) == 1, request.settings
                run_here(work, settings.workers, settings.checkpoint_seconds, single, watch)
        finally:
            for entry in plan:
                study.supersede(entry.arm.key, entry.arm.version)
    except OSError as error:
        raise RunError.unwritable(error) from error
    return sum(len(seeds) for _, seeds in work)


def _gather(plan: Sequence[Entry], study: Study, command: str) -> None:
    """Finds the runs that are done, here or in another study, and labels all of them."""
    for entry in plan:
        entry.missing(mend=True)
    reuse.find(plan, study.path)
    studies = {run.parents[1].name for entry in plan for run in entry.elsewhere.values()}
    if copied := sum(reuse.copy(entry, command) for entry in plan):
        print(f"Runs copied from {', '.join(sorted(studies))}: {copied:,}", file=sys.stderr)
    for entry in plan:
        for choice in entry.choices:
            note, tags = choice.settings.get("note"), choice.settings.get("tags")
            for seed in choice.seeds if (note, tags) != (None, None) else ():
                extras.label(entry.path(seed), note, tags)


def explain(plan: Sequence[Entry]) -> None:
    """Says why runs that are stored will be made anew, and why slowly. `missing` comes first."""
    outdated = [entry for entry in plan if entry.reasons and len(entry.stored) < len(entry.arms)]
    if outdated:
        reasons = list(dict.fromkeys(reason for entry in outdated for reason in entry.reasons))
        arms = f"{len(outdated):,} arms" if len(outdated) > 1 else "1 arm"
        _list(f"The stored runs of {arms} are out of date, so new ones take their place:", reasons)
        advice = "If the change cannot affect results, `tdlab runs verify` keeps the stored runs."
        print(advice, file=sys.stderr)
    unmade = [entry for entry in plan if len(entry.stored) < len(entry.arms)]
    for why in dict.fromkeys(why for entry in unmade for why in entry.why_slow):
        print(f"note: {why}", file=sys.stderr)
    if damaged := [path for entry in plan for path in entry.damaged]:
        _list("These files are damaged, so their runs are made anew:", damaged)


def _list(title: str, items: list[str]) -> None:
    more = [f"and {len(items) - MAX_NAMED:,} more"] * (len(items) > MAX_NAMED)
    print(title, *items[:MAX_NAMED], *more, sep="\n  ", file=sys.stderr)


def rehearse(arm: Arm, seed: int, watch: Any) -> None:
    """Train for the watching alone, and store nothing."""
    job.load_code(arm)
    with chance.aside(seed), suppress(FloatingPointError):
        training = job.begin(arm, seed, watch)
        while not training.done:
            training.advance(lambda: None)
            training.take_episodes()


def run_here(
    work: Sequence[Batch],
    workers: int | None,
    checkpoint_seconds: float,
    single: bool = False,
    watch: Any = None,
) -> None:
    seconds = sum(arm.seconds * len(seeds) for arm, seeds in work)
    quick = seconds < QUICK_SECONDS and all(arm.built_in for arm, _ in work) and not pool.kept
    # If a file was edited after this process imported it, only a new process runs the edit.
    here = (single or quick) and all(arm.code.is_fresh() for arm, _ in work)
    # Compiled code in this process may hold what a script had assigned before.
    here &= bool(watch) or not any(arm.setup.script.settings for arm, _ in work)
    if watch and not here:
        raise RunError("render=true needs a process that holds the current code; restart Python")
    workers = 1 if here else workers or cores()
    with Progress(work, workers, visible=not watch) as progress:
        if here:
            from rl.runner import local

            local.run(work, checkpoint_seconds, progress, watch)
        else:
            pool.run(work, workers, checkpoint_seconds, progress)
