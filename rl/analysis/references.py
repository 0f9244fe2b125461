"""The two fixed returns of a task that a normalised score calls 0 and 1."""

from collections.abc import Mapping
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rl.errors import InputError, unknown
from rl.store import files

References = Mapping[str, tuple[float, float]]
NAMES = "lowest_return", "random_return", "highest_return"
EPISODES, STEPS = 100, 50_000  # of random play, at most
# Young and Tian's DQN after five million steps.
MINATAR = {"asterix": 16.8, "breakout": 10, "freeway": 50, "seaquest": 20, "space_invaders": 44}


def references(runs: pd.DataFrame, given: References | None = None) -> References:
    """By task. Unless the user gives them, random play is 0, and 1 is the best return on a finite
    task and the threshold on another. A task that has no such pair is left out.
    """
    check_references(given := given or {})
    for task in given.keys() - set(runs.task):
        raise unknown("task in the references", task, runs.task)
    found = {}
    for task, some in runs.groupby("task", sort=False):
        if pair := given.get(str(task)) or _own(some):
            found[str(task)] = pair
    return found


def check_references(given: References) -> None:
    for task, (low, high) in given.items():
        if not -np.inf < low < high < np.inf:
            raise InputError(
                f"the references of {task} must be two finite returns, the lower first"
            )


def _own(runs: pd.DataFrame) -> tuple[float, float] | None:
    usable = runs[runs.status == "finished"]
    if usable.empty:
        return None
    run = usable.sort_values(["imported", "seed"]).iloc[0]
    if isinstance(stated := run.get("env.references"), list):
        return stated[0], stated[1]
    built_in = run.get("env._target_", "").startswith(("rl.envs.grid", "rl.envs.mdp_file"))
    if built_in and pd.notna(run.get("task.random_return")):
        low, high = _of_table({name: run[f"task.{name}"] for name in NAMES})
    else:  # a user's task may differ by seed, and an old record does not say
        goal = MINATAR.get(run.get("env.game")) if run.env == "minatar" else None
        goal = goal or run.get("task.threshold")
        buildable = pd.notna(run.get("task.max_steps"))  # an imported task may be only a name
        low, high = _measure(run.path, None if pd.isna(goal) else goal) if buildable else (0, 0)
    return (float(low), float(high)) if high - low > 1e-9 * abs(high) else None


def _of_table(returns: Mapping[str, float]) -> tuple[float, float]:
    """Where random play all but solves the task, the gap to the best would be no scale."""
    worst, random, best = map(returns.__getitem__, NAMES)
    scale = min(best - worst, abs(best))
    return worst if best - random < 0.2 * scale else random, best


@lru_cache(maxsize=64)
def _measure(path: str, goal: float | None) -> tuple[float, float]:
    """On the task of seed 0, so that no choice of runs can move it."""
    from rl import chance
    from rl.build import build_task
    from rl.exact.returns import expected_returns
    from rl.trained import stored_setup

    try:
        setup = stored_setup(Path(path), files.read_record(Path(path)))
        with chance.aside(0), closing(build_task(setup, 0)) as task:
            if task.mdp and (exact := expected_returns(task.mdp, task.horizon)):
                return _of_table(exact)
            return (0, 0) if goal is None else (_random_return(task), goal)
    except Exception:  # the user's task may be gone, or raise anything
        return 0, 0


def _random_return(task: Any) -> float:
    from rl import loop
    from rl.agents.uniform import uniform

    track = loop.start(task.spec, task.max_steps, getattr(task.env, "game", None))
    loop.driver([task.env], uniform(task.spec, np.random.default_rng(0)), track)(STEPS, EPISODES)
    totals = loop.Totals(*track.totals.tolist())
    return totals.score / totals.episodes
