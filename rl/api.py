"""What a command does, for the command line and for Python alike."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rl import chance, sources
from rl.build import build_task, is_built_in
from rl.config.compose import Composer
from rl.config.sweep import Choice, Request, expand
from rl.errors import InputError, unknown
from rl.planning.plan import Entry, make_plan
from rl.planning.prepare import Preparer
from rl.runner import sweep
from rl.store.arms import Study
from rl.trained import Trained

if TYPE_CHECKING:
    import pandas as pd

    from rl.exact.values import Exact


@dataclass
class Outcome:
    study: Study
    plan: list[Entry]
    made: int = 0
    trials: int = 0  # tuning runs made
    untuned: list[Entry] = field(default_factory=list)  # in a dry run: the tuning that comes first


def add_flags(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="allow a,b and range(n)")
    help_ = "a folder with your own env/, agent/ or sweep/ configs"
    parser.add_argument(
        "-cd", "--config-dir", action="append", default=[], metavar="DIR", help=help_
    )
    return parser


def request_from(words: Sequence[str], config_dirs: Sequence[str | Path]) -> Request:
    sources.forget_edited()
    composer = Composer(config_dirs)
    return expand(words, composer, Preparer(composer.dirs))


def carry_out(request: Request, command: str, dry_run: bool = False) -> Outcome:
    """Tune if the sweep asks for it, then make whichever runs are missing."""
    settings = request.settings
    study = Study(settings.out, settings.study or "default")
    choices = [choice for choice in request.choices if not choice.grid]
    outcome = Outcome(study, make_plan(choices, study, request.tasks))
    if tuned := [choice for choice in request.choices if choice.grid]:
        _tune(tuned, outcome, request, command, dry_run)
    if dry_run:
        return outcome
    if not settings.render:
        outcome.made = sweep.execute(outcome.plan, study, request, command)
        return outcome

    from rl.view.live import Live

    if sum(len(entry.seeds) for entry in outcome.plan) > 1:
        raise InputError("render=true shows a single run; give one agent and one seed")
    entry = outcome.plan[0]
    with Live(settings.show, entry.arm.config["episodes"]) as live:
        outcome.made = sweep.execute(outcome.plan, study, request, command, live.watch)
        if not outcome.made:  # it is stored already, and will do the same again
            sweep.rehearse(entry.arm, entry.seeds[0], live.watch)
    return outcome


def _tune(
    tuned: list[Choice], outcome: Outcome, request: Request, command: str, dry_run: bool
) -> None:
    from rl.analysis import metrics, tuning

    goals = [name for name, metric in metrics.METRICS.items() if metric.better != "neither"]
    if request.tuning_metric not in goals:
        raise unknown("tuning metric", request.tuning_metric, goals)
    tasks, trials = request.tasks, Study(request.settings.out, f"{outcome.study.name}-tuning")
    plan = make_plan([replace(each, seeds=request.tuning_seeds) for each in tuned], trials, tasks)
    if dry_run and any(entry.missing() for entry in plan):
        outcome.untuned = plan
        return
    if not dry_run:
        for entry in plan:
            entry.arm.extra["tuning"] = True
        outcome.trials = sweep.execute(plan, trials, request, command)
    winners = tuning.winners(tuned, plan, request.tuning_metric)
    chosen = make_plan(winners, outcome.study, tasks, winners=True)
    for entry in chosen:
        entry.notes["tuned"] = tuning.findings(entry.choice)
    outcome.plan += chosen


def _parse(words: Sequence[str], config_dir: str | Path | None) -> Request:
    parser = add_flags(argparse.ArgumentParser(add_help=False))
    args, strange = parser.parse_known_intermixed_args(words)
    if strange:
        raise InputError(f"cannot read {' '.join(strange)}")
    return request_from(args.overrides, args.config_dir + ([config_dir] if config_dir else []))


def run(*words: str, config_dir: str | Path | None = None) -> pd.DataFrame:
    """Train what the command with these words would, and return those runs' rows.

    A run that fails is a row with its `status` and `error`.
    """
    from rl.analysis.load import load_runs

    flags = ["--config-dir", str(config_dir)] if config_dir else []
    command = shlex.join(["tdlab", "run", "-m", *flags, *words])
    outcome = carry_out(_parse(words, config_dir), command)
    return load_runs(outcome.study.path, f"plan={sweep.plan_name(outcome.plan)}", "tuning=false")


def solve(*words: str, policy: Any = "optimal", config_dir: str | Path | None = None) -> Exact:
    """Exact values of a finite task under a policy.

    The policy is `optimal`, `uniform`, a stored agent, an action for each state, or a table of
    probabilities by state and action.
    """
    from rl.exact.values import Exact

    request = _parse(["agent=random", *words], config_dir)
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


def load_agent(path: str | Path) -> Trained:
    """A finished run's final agent, with `.q_values(observation)` and `.act(observation)`."""
    return Trained(path)
