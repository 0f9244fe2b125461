"""Figures of what agents learned on finite tasks, from their stored final values."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rl.analysis.load import one_task
from rl.core import Array
from rl.errors import InputError
from rl.reporting.canvas import Drawn, NothingToDraw, plot, room
from rl.reporting.curve_figures import plain_ticks
from rl.reporting.fonts import plain
from rl.reporting.score_figures import number_axis
from rl.reporting.style import Style, look

if TYPE_CHECKING:
    from rl.trained import Trained

MAX_SEEDS, MAX_STATES = 30, 10_000


def _with_values(runs: pd.DataFrame) -> pd.DataFrame:
    runs = one_task(runs)
    runs = runs[(runs.status == "finished") & (runs.agent != "random") & runs.final_regret.notna()]
    if runs.empty:
        raise NothingToDraw("no finished run has values on a finite task")
    return runs


def _load(path: str) -> Trained:
    from rl.trained import Trained  # with numba, which other figures can do without

    try:
        return Trained(path)
    except InputError as error:  # a user's class that is no longer there
        raise NothingToDraw(str(error)) from None


def _values(paths: Iterable[str]) -> tuple[Array, Array]:
    """True and estimated values. Runs are averaged only if their seeds gave them the same task."""
    from rl.exact.solver import optimize

    alike: dict[bytes, list[Array]] = defaultdict(list)
    solve = cache(optimize)
    for agent in map(_load, paths):
        mdp = agent.task.mdp
        if mdp is None or len(mdp.states) > MAX_STATES:
            raise NothingToDraw("the task has no table, or too many states to show")
        states = (mdp.distance >= 0) & mdp.acting
        true = solve(mdp, agent.task.spec.gamma).v[states]
        alike[true.tobytes()].append(agent.q_table().max(axis=1)[states])
    estimated = [np.mean(tables, axis=0) for tables in alike.values()]
    return np.frombuffer(b"".join(alike)), np.concatenate(estimated)


@plot
def plot_values(runs: pd.DataFrame, *, ax: Axes, style: Style) -> Drawn:
    """Each state's estimated value, averaged over up to 30 seeds, against its true value."""
    entries, truths = [], []
    for arm, of_arm in _with_values(runs).groupby("arm", sort=False):
        true, estimated = _values(of_arm.path[:MAX_SEEDS])
        if not np.isfinite(true).all():
            raise NothingToDraw("the true values are infinite")
        index = of_arm.arm_index.iloc[0]
        dots = {"color": look(index)["color"], "ms": 4.5, "alpha": 0.75, "mew": 0}
        (handle,) = ax.plot(true, estimated, "os^DvP"[index % 6], **dots)
        entries.append((handle, style.shown.arm(str(arm))))
        truths += [true.min(), true.max()]
    ends = [min(truths), max(truths)]
    line = ax.plot(ends, ends, color="0.3", linewidth=0.8, linestyle=":")[0]
    title = plain(style.shown.task(runs.task.iloc[0]), room(ax, style))
    ax.set(xlabel="True value V*", ylabel="Estimated value", title=title)
    number_axis(ax, [*ends, 0.5], style, log=False)
    plain_ticks(ax)
    caption = f"Each dot is a state's highest Q, averaged over up to {MAX_SEEDS} seeds."
    return Drawn(caption, [*entries, (line, "estimate = true value")])


@plot
def plot_policy(runs: pd.DataFrame, *, ax: Axes, style: Style) -> Drawn:
    """Values, greedy actions and path on a grid, for one arm's run of median regret."""
    runs = _with_values(runs)
    if runs.arm.nunique() > 1:
        raise InputError(f"give the runs of one arm; these have {', '.join(runs.arm.unique())}")
    run = runs.iloc[np.argsort(runs.final_regret.to_numpy(), kind="stable")[(len(runs) - 1) // 2]]
    agent = _load(run.path)
    mdp = agent.task.mdp
    if mdp is None or mdp.cells is None:
        raise NothingToDraw("the task is not a grid world")
    from rl.reporting.grids import draw_grid, greedy_actions

    q, names = agent.q_table(), style.shown
    draw_grid(ax, mdp, q.max(axis=1), greedy_actions(q), "max Q", style.font_size)
    title = f"{names.task(run.task)}: {names.arm(run.arm)}, seed {run.seed}"
    ax.set_title(plain(title, room(ax, style)))
    return Drawn("Values, greedy actions and the likeliest path, for the run with median regret.")
