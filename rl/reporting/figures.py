"""Figures of scores and curves. Each takes runs, optional `ax` and `style`, and returns axes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from rl.analysis import curves, stats
from rl.analysis.across import normalized
from rl.analysis.claims import cells
from rl.analysis.load import budget_axis, config_keys, rows_of
from rl.analysis.metrics import METRICS, Metric
from rl.analysis.tables import one_task, scores, summarize
from rl.config.labels import describe, differing
from rl.core import Array
from rl.errors import InputError, unknown
from rl.reporting.markup import number, title
from rl.reporting.style import Style, figure, legend, look, plain

TITLES = {
    "eval/return": "Greedy return",
    "eval/length": "Greedy episode length",
    "train/return": "Training return",
    "train/loss": "TD loss",
    "train/gradient_cosine": "Cosine of successive gradients",
    "exact/regret": "Regret of the greedy policy",
    "exact/q_error": "RMS error of Q",
    "exact/q_bias": "Estimated less true start value",
    "return": "Training return",
    "length": "Steps per episode",
}
AXES = {"step": "Environment steps", "episode": "Episodes", "seconds": "Seconds of training"}


class NothingToDraw(InputError):
    """These runs lack what the figure shows."""


@figure
def plot_curves(
    runs: pd.DataFrame, tag: str = "eval/return", x: str | None = None, *, ax: Axes, style: Style
) -> None:
    """Each arm's mean of a logged tag with its 95% interval, by `step`, `episode` or `seconds`."""
    axis = x or budget_axis(one_task(runs))
    if axis not in AXES:
        raise unknown("axis", axis, AXES)
    floor = runs.get("task.regret_floor", pd.Series()).max() if tag == "exact/regret" else 0
    marks = [(floor, "regret of Q*'s own policy")] if floor > 0 else []
    marks += [(0, "the truth")] if tag == "exact/q_bias" else []
    _bands(ax, style, runs, lambda arm: curves.logged(arm, tag, axis), tag, marks)
    ax.set_xlabel(AXES[axis])
    if axis == "seconds":  # methods differ by orders of magnitude
        ax.set_xscale("log", nonpositive="mask")
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    if tag == "train/loss" and all(np.min(line.get_ydata()) > 0 for line in ax.lines):
        means = np.concatenate([line.get_ydata() for line in ax.lines])
        ax.set_ylim(max(means.min(), means.max() * 1e-10) / 2, means.max() * 2)
        ax.set_yscale("log")


@figure
def plot_episodes(runs: pd.DataFrame, column: str = "return", *, ax: Axes, style: Style) -> None:
    """Each arm's mean `return` or `length` in every training episode, with its 95% interval."""
    if column not in ("return", "length"):
        raise unknown("column", column, ["return", "length"])
    _bands(ax, style, runs, lambda arm: curves.episodic(arm, column), column, [])
    ax.set_xlabel("Episodes")


def _bands(
    ax: Axes,
    style: Style,
    runs: pd.DataFrame,
    curve: Callable[[pd.DataFrame], tuple[Array, Array]],
    what: str,
    marks: list[tuple[float, str]],
) -> None:
    entries, late, every = [], [], []
    for arm, of_arm in one_task(runs).groupby("arm", sort=False):
        x, values = curve(of_arm)
        if len(x):
            mean, low, high = stats.mean_interval(curves.smoothed(values, style.smooth))
            line = look(of_arm.arm_index.iloc[0])
            sns.lineplot(x=x, y=mean, estimator=None, linewidth=1.3, ax=ax, **line)
            shade = min(0.18, 0.9 / runs.arm.nunique())
            ax.fill_between(x, low, high, color=line["color"], alpha=shade, linewidth=0)
            count = f"n={len(values)}" + (f" of {len(of_arm)}" if len(values) < len(of_arm) else "")
            entries.append((ax.lines[-1], f"{arm} ({count})"))
            late += list(mean[len(mean) // 12 :])
            every += list(mean)
    if not entries:
        raise NothingToDraw(f"no finished run logged {what}")
    # A few wild early values would flatten the rest.
    span = np.ptp(late)
    if span and min(every) < min(late) - 3 * span:
        ax.set_ylim(min(late) - span, max(every) + 0.15 * span)
    elif span and max(every) > max(late) + 3 * span:
        ax.set_ylim(min(every) - 0.15 * span, max(late) + span)
    entries += [
        (ax.axhline(y, color="0.3", linewidth=0.8, linestyle=":"), text) for y, text in marks
    ]
    ax.set(ylabel=plain(TITLES.get(what, what)), title=plain(runs.task.iloc[0]))
    ax.xaxis.set_major_locator(MaxNLocator(int(style.width), integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    legend(ax, entries, style)


def _scores_of(
    runs: pd.DataFrame, metric: str, metrics: Mapping[str, Metric], at_step: int | None
) -> pd.DataFrame:
    if metric not in metrics:
        raise unknown("metric", metric, metrics)
    table = scores(one_task(runs), at_step, {metric: metrics[metric]})
    if not (table.state == "scored").any():
        raise NothingToDraw(f"no run has {metric}")
    return table


@figure
def plot_scores(
    runs: pd.DataFrame,
    metric: str = "final_return",
    at_step: int | None = None,
    metrics: Mapping[str, Metric] = METRICS,
    *,
    ax: Axes,
    style: Style,
) -> None:
    """Each seed's score, under its arm's mean and 95% interval."""
    table = _scores_of(runs, metric, metrics, at_step)
    index, labels = dict(zip(runs.arm, runs.arm_index)), []
    for y, (arm, group) in enumerate(table.groupby("arm", sort=False)):
        values = group.value[group.state == "scored"].to_numpy()
        lost = f" ({len(values)} of {len(group)})" if len(values) < len(group) else ""
        labels.append(plain(f"{arm}{lost}", int(5.5 * style.width)))
        if len(values):
            spread = y + np.linspace(-0.28, 0.28, len(values) + 2)[1:-1]
            dots = {"color": look(index[arm])["color"], "s": 16, "alpha": 0.6, "linewidth": 0}
            sns.scatterplot(x=values, y=spread, ax=ax, **dots)
            mean, low, high = stats.mean_interval(values)
            ax.errorbar(
                mean, y, xerr=np.nan_to_num(high - low) / 2, fmt="D", color="k", ms=4, capsize=3
            )
    ax.set_yticks(range(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=plain(title(metric)), ylabel="Arm")
    ax.set_title(plain(runs.task.iloc[0]))
    ax.locator_params(axis="x", nbins=5)
    if len(ax.figure.axes) == 1:
        lines = max(label.count("\n") + 1 for label in labels)
        ax.figure.set_figheight(0.9 + len(labels) * max(0.35, 0.02 * style.font_size * lines))  # type: ignore[union-attr]


@figure
def plot_sensitivity(
    runs: pd.DataFrame,
    key: str = "agent.lr",
    metric: str = "mean_return",
    at_step: int | None = None,
    metrics: Mapping[str, Metric] = METRICS,
    *,
    ax: Axes,
    style: Style,
) -> None:
    """A metric against a swept number, with a line for the arms that differ in it alone."""
    if key not in runs:
        raise unknown("key", key, config_keys(runs))
    summary = summarize(_scores_of(runs, metric, metrics, at_step)).drop(columns=["study", "env"])
    arms = runs.drop_duplicates("arm").dropna(subset=key).merge(summary, on="arm")
    lines: dict[str, list[Any]] = {}
    for agent, of_agent in arms.groupby("agent", sort=False):
        others = [k for k in differing(rows_of(of_agent[config_keys(runs)])) if k != key]
        for row in rows_of(of_agent):
            lines.setdefault(describe(str(agent), row, others), []).append(row)
    entries: list[tuple[Any, str]] = []
    for name, rows in lines.items():
        points = pd.DataFrame(rows).sort_values(key)
        x, mean, low, high = points[[key, "mean", "ci_low", "ci_high"]].to_numpy(float).T
        line = look(
            points.arm_index.min()
            if len(arms) <= 12 or points.arm_index.min() < len(lines)
            else len(entries)
        )
        lost = points.n_diverged.sum()
        entries.append(
            (
                ax.plot(x, mean, marker="o", ms=3.5, **line)[0],
                name + (f" ({lost} diverged)" if lost else ""),
            )
        )
        ax.fill_between(x, low, high, color=line["color"], alpha=0.18, linewidth=0)
    values = np.unique(arms[key].to_numpy(float))
    if values[0] > 0 and values[-1] / values[0] > 20:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel=plain(key), ylabel=plain(title(metric)), title=plain(runs.task.iloc[0]))
    legend(ax, entries, style)


@figure
def plot_grid(
    runs: pd.DataFrame,
    keys: tuple[str, str] = ("agent.replay", "agent.target_net"),
    metric: str = "mean_return",
    at_step: int | None = None,
    metrics: Mapping[str, Metric] = METRICS,
    *,
    ax: Axes,
    style: Style,
) -> None:
    """A metric's mean and 95% interval in each cell of a grid over two keys."""
    arms = cells(one_task(runs), keys)
    if not arms:
        raise NothingToDraw(f"the arms are no grid over {keys[0]} and {keys[1]}")
    summary = summarize(_scores_of(runs, metric, metrics, at_step)).set_index("arm")
    summary = summary.reindex(list(arms.values()))
    rows, columns = (list(dict.fromkeys(cell[i] for cell in arms)) for i in range(2))
    texts = [
        number(row.mean)
        + ("" if pd.isna(row.ci_low) else f"\n± {number(row.ci_high - row.mean)}")
        + (f"\n{row.n_diverged} diverged" if row.n_diverged else "")
        for row in summary.itertuples()
    ]
    shape = len(rows), len(columns)
    sns.heatmap(
        pd.DataFrame(summary["mean"].to_numpy().reshape(shape), rows, columns),
        annot=np.reshape(texts, shape) if max(shape) <= 6 else False,
        fmt="",
        cmap="viridis_r" if metrics[metric].better == "lower" else "viridis",
        cbar_kws={"label": plain(title(metric))},
        ax=ax,
    )
    ax.set(ylabel=plain(keys[0]), xlabel=plain(keys[1]), title=plain(runs.task.iloc[0]))


@figure
def plot_profiles(
    runs: pd.DataFrame, at_step: int | None = None, *, ax: Axes, style: Style
) -> None:
    """Across tasks, the share of runs that reach each normalised score."""
    levels, index, entries = np.linspace(0, 1, 201), dict(zip(runs.arm, runs.arm_index)), []
    rng = np.random.default_rng(0)
    for arm, tasks in normalized(runs, at_step).items():
        reached = [(task[:, None] >= levels).astype(float) for task in tasks]
        # A stratified bootstrap: each draw weights a task's runs by a multinomial.
        draws = [
            rng.multinomial(len(r), np.ones(len(r)) / len(r), 1000) @ r / len(r) for r in reached
        ]
        low, high = np.percentile(np.mean(draws, axis=0), [2.5, 97.5], axis=0)
        line, share = look(index[arm]), np.mean([r.mean(axis=0) for r in reached], axis=0)
        sns.lineplot(x=levels, y=share, estimator=None, linewidth=1.3, ax=ax, **line)
        ax.fill_between(levels, low, high, color=line["color"], alpha=0.18, linewidth=0)
        entries.append((ax.lines[-1], arm))
    if not entries:
        raise NothingToDraw("no arm ran on every task")
    ax.set(
        xlabel="Normalised final return", ylabel="Share of runs that reach it", title="All tasks"
    )
    legend(ax, entries, style)
