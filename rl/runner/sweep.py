"""Brings a plan's runs into being, wherever suits them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from rl import chance, provenance, sources
from rl.config.sweep import Request
from rl.errors import RunError
from rl.planning.plan import Arm, Entry
from rl.runner import cluster, job, pool
from rl.runner.progress import Progress
from rl.store.arms import Study
from rl.training.run import Training

QUICK_SECONDS = 2.0  # about what starting workers costs


def plan_name(plan: Sequence[Entry]) -> str:
    return "p" + sources.digest(json.dumps(sorted((e.arm.key, sorted(e.seeds)) for e in plan)))[:7]


def execute(
    plan: Sequence[Entry], study: Study, request: Request, command: str, watch: Any = None
) -> int:
    """Makes the runs that are missing, and says how many those were."""
    on_cluster = cluster.wanted(request)
    try:
        for entry in plan:
            study.make_current(entry.arm.key, entry.arm.folder, entry.notes)
            study.save_script(entry.arm.folder, entry.arm.setup.script.data)
        names = {(e.notes["name"], e.notes["task"]) for e in plan if "name" in e.notes}
        study.release_names({entry.arm.key for entry in plan}, names)
        study.save_plan(plan_name(plan), {entry.arm.key: entry.seeds for entry in plan})
        work = [(entry.arm, seeds) for entry in plan if (seeds := entry.missing())]
        git_state = cache(provenance.git_state)
        for arm, _ in work:
            commits, arm.diff = git_state(frozenset(arm.code.files.values()))
            arm.extra |= {"commits": commits, "command": command}
        if work and on_cluster:
            cluster.run(work, request)
        elif work:
            _run_here(work, request, sum(len(entry.seeds) for entry in plan) == 1, watch)
    except OSError as error:
        raise RunError.unwritable(error) from error
    return sum(len(seeds) for _, seeds in work)


def rehearse(arm: Arm, seed: int, watch: Any) -> None:
    """Train for the watching alone, and store nothing."""
    job.load_code(arm)
    with chance.aside(seed), suppress(FloatingPointError):
        training = Training(arm.setup, seed, watch)
        while not training.done:
            training.advance(lambda: None)
            training.take_episodes()


def _run_here(work: Sequence[pool.Batch], request: Request, single: bool, watch: Any) -> None:
    settings = request.settings
    seconds = sum(arm.seconds * len(seeds) for arm, seeds in work)
    quick = seconds < QUICK_SECONDS and all(arm.built_in for arm, _ in work)
    # If a file was edited after this process imported it, only a new process runs the edit.
    here = (single or quick) and all(arm.code.is_fresh() for arm, _ in work)
    if watch and not here:
        raise RunError("render=true needs a process that holds the current code; restart Python")
    with Progress(work, visible=not watch) as progress:
        if here:
            from rl.runner import local

            local.run(work, settings.checkpoint_seconds, progress, watch)
        else:
            pool.run(work, settings.workers or pool.cores(), settings.checkpoint_seconds, progress)
