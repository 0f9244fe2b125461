"""What a command does, for the command line and for Python alike."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rl import chance
from rl.build import build_task, is_built_in
from rl.config.compose import Composer
from rl.config.sweep import Request, expand
from rl.errors import InputError, warn
from rl.origin import module_state, sources
from rl.planning.arm import Entry
from rl.planning.plan import make_plan
from rl.planning.prepare import Preparer
from rl.runner import cluster, pool, sweep
from rl.store import catalog, extras
from rl.store.arms import Study
from rl.store.filters import listed
from rl.trained import Trained

if TYPE_CHECKING:
    import pandas as pd

    from rl.exact.values import Exact


@dataclass
class Outcome:
    """Of one study."""

    request: Request[Preparer]
    study: Study
    plan: list[Entry]
    tuning: list[Entry] = field(default_factory=list)  # in a dry run, only if it is still to do
    made: int = 0
    trials: int = 0  # tuning runs made


def add_flags(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE")
    add("-m", "--multirun", action="store_true", help="allow a,b and range(n)")
    folders = "-cd", "--config-dir", "-cp", "--config-path"
    help_ = "a folder with your own env/, agent/ or sweep/ configs"
    add(*folders, action="append", default=[], metavar="DIR", help=help_)
    add("-cn", "--config-name", metavar="NAME", help="a primary config of your own")
    return parser


_PARSER = add_flags(argparse.ArgumentParser(add_help=False))


def request_from(
    words: Sequence[str],
    config_dirs: Sequence[str | Path],
    config_name: str | None = None,
    multirun: bool = True,
    strict: bool = True,
) -> Request[Preparer]:
    sources.forget_edited()
    composer = Composer(config_dirs, config_name)
    request = expand(words, composer, Preparer(composer.dirs), multirun, strict)
    request.tasks.remote = cluster.wanted(request)
    return request


def carry_out(request: Request[Preparer], command: str, dry_run: bool = False) -> list[Outcome]:
    """Tune if the sweep asks for it, then make whichever runs are missing."""
    runs = (
        {(repr(each.config), seed) for each in request.choices for seed in each.seeds}
        if request.settings.render
        else ()
    )
    if len(runs) > 1:
        raise InputError("render=true shows a single run; give one agent and one seed")
    planned = [_plan(each) for each in request.by_study()]  # all are checked before any runs
    for outcome, trials in planned:
        if outcome.tuning:
            _tune(outcome, trials, command, dry_run)
        elif outcome.request.spaces:
            _search(outcome, trials, command, dry_run)
        if not dry_run:
            _execute(outcome, command)
    return [outcome for outcome, _ in planned]


def _plan(request: Request[Preparer]) -> tuple[Outcome, Study]:
    out, name = request.settings.out, request.settings.study or "default"
    study = trials = Study.named(out, name)
    choices = [choice for choice in request.choices if not choice.grid]
    outcome = Outcome(request, study, make_plan(choices, study, request.tasks))
    if request.trials or request.spaces:
        from rl.tuning.score import check_metric

        check_metric(request.tuning.metric)
        trials = Study.named(out, f"{name}-tuning")
        outcome.tuning = make_plan(request.trials, trials, request.tasks)
    return outcome, trials


def _train_trials(
    outcome: Outcome, trials: Study, command: str, dry_run: bool, plan: list[Entry]
) -> bool:
    """Whether the runs are now there."""
    if dry_run:
        outcome.tuning = plan if any(entry.missing() for entry in plan) else []
        return not outcome.tuning
    for arm in (arm for entry in plan for arm in entry.arms.values()):
        arm.extra["tuning"] = True
    outcome.trials += sweep.execute(plan, trials, outcome.request, command)
    outcome.tuning = []
    return True


def _tune(outcome: Outcome, trials: Study, command: str, dry_run: bool) -> None:
    from rl.tuning import grid

    request, plan = outcome.request, outcome.tuning
    if _train_trials(outcome, trials, command, dry_run, plan):
        tuned = [choice for choice in request.choices if choice.grid]
        winners = grid.winners(tuned, plan, request.tuning.metric)
        for entry in make_plan(winners, outcome.study, request.tasks, winners=True):
            entry.notes |= {"tuned": grid.findings(entry.choices[0]), "search": {}}
            outcome.plan.append(entry)


def _search(outcome: Outcome, trials: Study, command: str, dry_run: bool) -> None:
    from rl.tuning import search

    request = outcome.request
    plan = partial(make_plan, study=trials, preparer=request.tasks)
    train = partial(_train_trials, outcome, trials, command, dry_run)
    with pool.keeping():
        found = search.run(request.spaces, request.tuning, plan, train)
    notes = {id(choices[0]): notes for choices, notes in found}
    winners = [choice for choices, _ in found for choice in choices]
    for entry in make_plan(winners, outcome.study, request.tasks, winners=True):
        entry.notes |= notes[id(entry.choices[0])]
        outcome.plan.append(entry)


def _execute(outcome: Outcome, command: str) -> None:
    request, plan = outcome.request, outcome.plan
    if not request.settings.render:
        outcome.made = sweep.execute(plan, outcome.study, request, command)
        return

    from rl.view.live import Live

    with Live(request.settings.show, plan[0].arm.config["episodes"]) as live:
        outcome.made = sweep.execute(plan, outcome.study, request, command, live.watch)
        if not outcome.made:  # it is stored already, and will do the same again
            sweep.rehearse(plan[0].arm, plan[0].seeds[0], live.watch)


def _parse(
    words: Sequence[str], config_dir: str | Path | None, strict: bool = True
) -> Request[Preparer]:
    args, strange = _PARSER.parse_known_intermixed_args(words)
    if strange:
        raise InputError(f"cannot read {' '.join(strange)}")
    folders = args.config_dir + ([config_dir] if config_dir else [])
    return request_from(args.overrides, folders, args.config_name, strict=strict)


@module_state.command()
def run(*words: str, config_dir: str | Path | None = None) -> pd.DataFrame:
    """Train what the command with these words would, and return those runs' rows.

    A run that fails is a row with its `status` and `error`.
    """
    from rl.analysis.load import frame

    flags = ["--config-dir", str(config_dir)] if config_dir else []
    command = shlex.join(["tdlab", "run", "-m", *flags, *words])
    rows = []
    for outcome in carry_out(_parse(words, config_dir), command):
        paths = {str(entry.path(seed)) for entry in outcome.plan for seed in entry.seeds}
        own = partial(_with_paths, paths)
        rows += own(catalog.scan(outcome.study.path, own, quick=True))
    if failed := [row for row in rows if row["status"] == "failed"]:
        warn(f"{len(failed)} of {len(rows)} runs failed, the first with {failed[0]['error']}")
    return frame(rows)


def _with_paths(paths: set[str], rows: list[catalog.Row]) -> list[catalog.Row]:
    return [row for row in rows if row["path"] in paths]


@module_state.command()
def verify(runs: str | Path = "runs", *filters: str) -> pd.DataFrame:
    """Train one stored seed of each arm again. Where the bits are equal, its runs stay current.

    A row for each stored version. `result` is `verified`, `current`, `differs` or `skipped`.
    """
    import pandas as pd

    from rl.runner.verify import verify

    return pd.DataFrame([check.summary() for check in verify(runs, filters)])


@module_state.command()
def solve(*words: str, policy: Any = "optimal", config_dir: str | Path | None = None) -> Exact:
    """Exact values of a finite task under a policy.

    The policy is `optimal`, `uniform`, a stored agent, an action for each state, or a table of
    probabilities by state and action.
    """
    from rl.exact.values import Exact

    request = _parse(["agent=random", *words], config_dir, strict=False)
    if len(request.choices) > 1 or len(request.choices[0].seeds) > 1:
        raise InputError("solve takes one task and one seed")
    choice = request.choices[0]
    setup, gamma = request.tasks.setup(choice.config), choice.config["env"]["gamma"]
    same = isinstance(policy, Trained) and policy.config["env"] == choice.config["env"]
    if same and not is_built_in(choice.config["env"]):  # the instance that it was trained on
        task = policy.task
    else:
        with chance.aside(0), closing(build_task(setup, choice.seeds[0])) as task:
            pass
    if task.mdp is None:
        name = choice.config["env"].get("id") or choice.config["env"]["name"]
        raise InputError(f"{name} has no exact answer: {task.why_inexact()}")
    if isinstance(policy, Trained):
        q = policy.q_table()
        best = q == q.max(axis=1, keepdims=True)
        policy = best / best.sum(axis=1, keepdims=True)
    return Exact(task.mdp, gamma, policy)


@module_state.command()
def evaluate(
    runs: str | Path = "runs",
    *filters: str,
    episodes: int = 100,
    set: Sequence[str] | str = (),
    name: str | None = None,
) -> pd.DataFrame:
    """Score stored agents again, on a task that `set` may change, as in set=["env.gravity=20"].

    A row for each run. Each result is kept beside its run, and reports have it as a metric.
    """
    import pandas as pd

    from rl.rescoring import rescore

    words = [set] if isinstance(set, str) else set
    return pd.DataFrame(rescore(runs, filters, episodes, words, name))


def import_runs(
    *words: str | Path, tags: Mapping[str, str] | None = None, config_dir: str | Path | None = None
) -> pd.DataFrame:
    """Import other libraries' logs as `tdlab import` does, and return those runs' rows.

    `tags` maps their tags to ours.
    """
    from rl.analysis.load import frame
    from rl.importing.command import import_runs

    done = import_runs(list(map(str, words)), tags or {}, [config_dir] if config_dir else [])
    own = partial(_with_paths, {str(each.run) for each in done})
    return frame(own(catalog.scan(done[0].run.parents[1], own)))


def label(
    runs: str | Path = "runs",
    *filters: str,
    note: str | None = None,
    tags: Sequence[str] | str | None = None,
) -> int:
    """Replace the note or the tags of stored runs, and say how many runs those were."""
    if note is None and tags is None:
        raise InputError("give a note, tags or both")
    for row in (rows := listed(runs, filters)):
        extras.label(Path(row["path"]), note, tags)
    return len(rows)


def load_agent(path: str | Path) -> Trained:
    """A finished run's final agent, with `.q_values(observation)` and `.act(observation)`."""
    return Trained(path)
