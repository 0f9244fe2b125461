"""Figures over all tasks, after Agarwal et al. (2021). Each takes optional `ax` and `style`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rl.analysis import across
from rl.analysis.references import References
from rl.reporting.canvas import Drawn, NothingToDraw, plot, room
from rl.reporting.curve_figures import plain_ticks
from rl.reporting.fonts import plain
from rl.reporting.score_figures import rows_axis
from rl.reporting.style import Style, look

NOTHING = "no arm ran on every task that has references"
INTERVAL = "is its 95% confidence interval, from resampling the runs within each task"


def _bars(ax: Axes, rows: pd.DataFrame, column: str, colours: list[str]) -> None:
    for y, (row, colour) in enumerate(zip(rows.to_dict("records"), colours)):
        ax.plot(
            [row["ci_low"], row["ci_high"]],
            [y, y],
            color=colour,
            lw=9,
            alpha=0.6,
            solid_capstyle="butt",
        )
        ax.plot(row[column], y, "k|", ms=11, mew=1.5)


@plot
def plot_aggregate(
    runs: pd.DataFrame,
    at_step: int | None = None,
    references: References | None = None,
    *,
    ax: Axes,
    style: Style,
) -> Drawn:
    """Each arm's interquartile mean of normalised final returns."""
    if (table := across.aggregate(runs, at_step, references)).empty:
        raise NothingToDraw(NOTHING)
    index = dict(zip(runs.arm, runs.arm_index))
    _bars(ax, table, "iqm", [look(index[arm])["color"] for arm in table.arm])
    height = rows_axis(ax, list(map(style.shown.arm, table.arm)), style)
    ax.set_xlabel(plain("IQM of normalised final return", int(0.55 * room(ax, style))))
    return Drawn(f"The mark is an arm's interquartile mean, and the bar {INTERVAL}.", height=height)


@plot
def plot_improvement(
    runs: pd.DataFrame,
    baseline: str | None = None,
    at_step: int | None = None,
    *,
    ax: Axes,
    style: Style,
) -> Drawn:
    """The chance that a run of each arm beats one of the baseline, by default the first arm."""
    if len(arms := list(across.finals(runs, at_step))) < 2:
        raise NothingToDraw("fewer than two arms ran on every task")
    baseline = baseline if baseline in arms else arms[0]
    table, index = across.improvement(runs, baseline, at_step), dict(zip(runs.arm, runs.arm_index))
    ax.axvline(0.5, color="0.3", linewidth=0.8, linestyle=":")
    _bars(ax, table, "probability", [look(index[arm])["color"] for arm in table.arm_a])
    height = rows_axis(ax, list(map(style.shown.arm, table.arm_a)), style)
    label = plain(f"Chance of beating {style.shown.arm(baseline)}", int(0.55 * room(ax, style)))
    ax.set(xlabel=label, xlim=(-0.02, 1.02), xticks=[0, 0.5, 1])
    chance = "the probability that the arm's run has the higher final return on a random task"
    return Drawn(f"The mark is {chance}, and the bar {INTERVAL}.", height=height)


@plot
def plot_aggregate_curves(
    runs: pd.DataFrame, references: References | None = None, *, ax: Axes, style: Style
) -> Drawn:
    """Each arm's interquartile mean of normalised returns, over its share of the budget."""
    drawn = Drawn(f"The line is the interquartile mean over all runs, and the band {INTERVAL}.")
    for arm, tasks in across.normalized_curves(runs, references).items():
        _line(
            ax, style, drawn, runs, arm, across.SHARES, *across.stratified(across.pooled_iqm, tasks)
        )
    if not drawn.entries:
        raise NothingToDraw(NOTHING)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Share of each run's budget", xticks=[0, 0.25, 0.5, 0.75, 1], title="All tasks")
    ax.set_ylabel(plain("IQM of normalised return", max(16, room(ax, style) // 2)))
    plain_ticks(ax)
    return drawn


@plot
def plot_profiles(
    runs: pd.DataFrame,
    at_step: int | None = None,
    references: References | None = None,
    *,
    ax: Axes,
    style: Style,
) -> Drawn:
    """Across tasks, the share of runs that reach each normalised score."""
    if not (arms := across.normalized(runs, at_step, references)):
        raise NothingToDraw(NOTHING)
    every = np.concatenate([x for tasks in arms.values() for x in tasks])
    rng = np.random.default_rng(0)
    levels = np.linspace(np.clip(every.min(), -1, 0), max(1, every.max()), 201)
    drawn = Drawn(f"The line is the share of runs that reach a score, and the band {INTERVAL}.")
    for arm, tasks in arms.items():
        reached = [(task[:, None] >= levels - 1e-9).astype(float) for task in tasks]
        # A stratified bootstrap: each draw weights a task's runs by a multinomial.
        draws = [
            rng.multinomial(len(r), np.ones(len(r)) / len(r), 1000) @ r / len(r) for r in reached
        ]
        low, high = np.percentile(np.mean(draws, axis=0), [2.5, 97.5], axis=0)
        share = np.mean([r.mean(axis=0) for r in reached], axis=0)
        _line(ax, style, drawn, runs, arm, levels, share, low, high)
    ax.set(xlabel="Normalised final return", ylabel="Share of runs", title="All tasks")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    plain_ticks(ax)
    return drawn


def _line(
    ax: Axes, style: Style, drawn: Drawn, runs: pd.DataFrame, arm: str, *curve: object
) -> None:
    x, middle, low, high = np.array(curve)
    line = look(runs.arm_index[runs.arm == arm].iloc[0])
    drawn.entries.append((ax.plot(x, middle, linewidth=1.4, **line)[0], style.shown.arm(arm)))
    shade = min(0.18, 0.9 / runs.arm.nunique())
    ax.fill_between(x, low, high, color=line["color"], alpha=shade, linewidth=0)
