"""Figures of what agents learned on finite tasks, from their stored final values."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from rl.analysis.load import read_log
from rl.analysis.tables import one_task
from rl.core import Array
from rl.errors import InputError
from rl.exact.solver import optimize
from rl.reporting.figures import NothingToDraw
from rl.reporting.grids import draw_grid, greedy_actions
from rl.reporting.style import Style, figure, legend, look, plain
from rl.trained import Trained

MAX_SEEDS, MAX_STATES = 30, 10_000


def _with_values(runs: pd.DataFrame) -> pd.DataFrame:
    runs = one_task(runs)
    runs = runs[(runs.status == "finished") & (runs.agent != "random")]
    if runs.empty or "exact/regret" not in read_log(runs.path.iloc[0]):
        raise NothingToDraw("no finished run has values on a finite task")
    return runs


def _load(path: str) -> Trained:
    try:
        return Trained(path)
    except InputError as error:  # a user's class that is no longer there
        raise NothingToDraw(str(error)) from None


def _values(paths: Iterable[str]) -> tuple[Array, Array]:
    """True and estimated values. Runs are averaged only if their seeds gave them the same task."""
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


@figure
def plot_values(runs: pd.DataFrame, *, ax: Axes, style: Style) -> None:
    """Each state's estimated value, averaged over up to 30 seeds, against its true value."""
    entries, truths = [], []
    for arm, of_arm in _with_values(runs).groupby("arm", sort=False):
        true, estimated = _values(of_arm.path[:MAX_SEEDS])
        if not np.isfinite(true).all():
            raise NothingToDraw("the true values are infinite")
        index = of_arm.arm_index.iloc[0]
        dots = {
            "color": look(index)["color"],
            "marker": "os^DvP"[index % 6],
            "s": 20,
            "alpha": 0.75,
        }
        sns.scatterplot(x=true, y=estimated, linewidth=0, ax=ax, **dots)
        entries.append((ax.collections[-1], str(arm)))
        truths += [true.min(), true.max()]
    ends = [min(truths), max(truths)]
    line = ax.plot(ends, ends, color="0.3", linewidth=0.8, linestyle=":")[0]
    ax.set(xlabel="True value V*", ylabel="Estimated value, max Q", title=plain(runs.task.iloc[0]))
    legend(ax, [*entries, (line, "the truth")], style)


@figure
def plot_policy(runs: pd.DataFrame, *, ax: Axes, style: Style) -> None:
    """Values, greedy actions and path on a grid, for one arm's run of median regret."""
    runs = _with_values(runs)
    if runs.arm.nunique() > 1:
        raise InputError(f"give the runs of one arm; these have {', '.join(runs.arm.unique())}")
    regrets = [read_log(path)["exact/regret"][-1] for path in runs.path]
    run = runs.iloc[np.argsort(regrets, kind="stable")[(len(runs) - 1) // 2]]
    agent = _load(run.path)
    mdp = agent.task.mdp
    if mdp is None or mdp.cells is None:
        raise NothingToDraw("the task is no grid")
    q = agent.q_table()
    draw_grid(ax, mdp, q.max(axis=1), greedy_actions(q), "max Q")
    ax.set_title(plain(f"{run.task}: {run.arm}, seed {run.seed}", int(9 * style.width)))
