"""Figures of one number for each run. Each takes runs, optional `ax` and `style`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rl.analysis import stats
from rl.analysis.claims import cells
from rl.analysis.load import config_keys, one_task, rows_of
from rl.analysis.metrics import METRICS
from rl.analysis.scoring import Metrics, chosen, metrics_for, scores
from rl.analysis.summary import estimates
from rl.config.labels import describe, differing
from rl.errors import unknown
from rl.reporting.canvas import Drawn, NothingToDraw, plot, room
from rl.reporting.curve_figures import log_scale, plain_ticks, short
from rl.reporting.fonts import plain
from rl.reporting.markup import number
from rl.reporting.style import Style, look

FEW = " With ten or more seeds, a mean has a 95% confidence interval, clipped to the seeds' range."


def _scores_of(
    runs: pd.DataFrame, metric: str, metrics: Metrics, at_step: int | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each run's, and each arm's estimates, with an interval only from ten seeds."""
    if metric not in (known := metrics_for(runs) | dict(chosen(runs, metrics))):
        raise unknown("metric", metric, known)
    table = scores(one_task(runs), at_step, {metric: known[metric]})
    if not (table.state == "scored").any():
        raise NothingToDraw(f"no run has {metric}")
    summary = estimates(runs, metrics=known, table=table).set_index("arm")
    enough = summary.n >= stats.ENOUGH_SEEDS
    summary["ci_low"] = np.maximum(summary.ci_low, summary.least).where(enough)
    summary["ci_high"] = np.minimum(summary.ci_high, summary.most).where(enough)
    return table, summary


def rows_axis(ax: Axes, labels: list[str], style: Style) -> float:
    """A row for each label, from the top. Gives the height that they need."""
    labels = [plain(label, int(0.5 * room(ax, style))) for label in labels]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(max(2, min(5, room(ax, style) // 12))))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: short(x)))
    lines = max(label.count("\n") + 1 for label in labels)
    return max(2, len(labels)) * max(2, 1.25 * lines + 0.3) * style.font_size / 72


@plot
def plot_scores(
    runs: pd.DataFrame,
    metric: str = "final_return",
    at_step: int | None = None,
    metrics: Metrics = METRICS,
    *,
    ax: Axes,
    style: Style,
) -> Drawn:
    """Each seed's score, under its arm's mean."""
    table, summary = _scores_of(runs, metric, metrics, at_step)
    index, labels = dict(zip(runs.arm, runs.arm_index)), []
    for y, (arm, group) in enumerate(table.groupby("arm", sort=False)):
        values, row = group.value[group.state == "scored"].to_numpy(), summary.loc[arm]
        lost = f" ({len(values)} of {len(group)})" * (len(values) < len(group))
        labels.append(style.shown.arm(str(arm)) + lost)
        spread = y + np.linspace(-0.34, 0.34, len(values) + 2)[1:-1]
        ax.plot(values, spread, "o", color=look(index[arm])["color"], ms=4, alpha=0.6, mew=0)
        ax.plot([row.ci_low, row.ci_high], [y, y], "k", linewidth=1.3)
        ax.plot(row["mean"], y, "k|", ms=12, mew=1.5)
    height, width = rows_axis(ax, labels, style), room(ax, style)
    ax.set_xlabel(plain(style.shown.metric(metric), int(0.6 * width)))
    ax.set_title(plain(style.shown.task(runs.task.iloc[0]), int(0.6 * width)))
    return Drawn(f"Each dot is a seed, and the upright mark is their mean.{FEW}", height=height)


@plot
def plot_sensitivity(
    runs: pd.DataFrame,
    key: str = "agent.lr",
    metric: str = "mean_return",
    at_step: int | None = None,
    metrics: Metrics = METRICS,
    *,
    ax: Axes,
    style: Style,
) -> Drawn:
    """A metric against a swept number, with a line for the arms that differ in it alone."""
    if key not in runs:
        raise unknown("key", key, config_keys(runs))
    table, summary = _scores_of(runs, metric, metrics, at_step)
    summary = summary[["mean", "ci_low", "ci_high", "n", "n_diverged"]].add_prefix("its_")
    arms = runs.drop_duplicates("arm").dropna(subset=key).join(summary, on="arm", how="inner")
    lines: dict[str, list[Any]] = {}
    for agent, of_agent in arms.groupby("agent", sort=False):
        others = [k for k in differing(rows_of(of_agent[config_keys(runs)])) if k != key]
        for row in rows_of(of_agent):
            lines.setdefault(describe(str(agent), row, others), []).append(row)
    if len(lines) > 12:
        raise NothingToDraw(f"the arms make {len(lines)} lines, which is too many to tell apart")
    drawn = Drawn(f"Lines join the arms' means.{FEW} With fewer seeds, each dot is a seed.")
    for name, rows in lines.items():
        points = pd.DataFrame(rows).sort_values(key)
        x, mean, low, high = points[[key, *summary.columns[:3]]].to_numpy(float).T
        first = points.arm_index.min()
        line = look(first if len(arms) <= 12 or first < len(lines) else len(drawn.entries))
        lost = f" ({points.its_n_diverged.sum()} diverged)" * bool(points.its_n_diverged.sum())
        (handle,) = ax.plot(x, mean, marker="o", ms=3.5 * (len(x) < 40), **line)
        drawn.entries.append((handle, style.shown.arm(name) + lost))
        ax.fill_between(x, low, high, color=line["color"], alpha=0.18, linewidth=0)
        few = table[table.state == "scored"].merge(
            points[points.its_n < stats.ENOUGH_SEEDS][["arm", key]]
        )
        ax.plot(few[key], few.value, ".", color=line["color"], ms=4, alpha=0.4, mew=0)
    number_axis(ax, arms[key].to_numpy(float), style)
    plain_ticks(ax)
    ax.set(
        xlabel=plain(key), ylabel=plain(style.shown.metric(metric), max(16, room(ax, style) // 2))
    )
    ax.set_title(plain(style.shown.task(runs.task.iloc[0]), room(ax, style)))
    return drawn


def number_axis(ax: Axes, values: Any, style: Style, log: bool | None = None) -> None:
    """The x axis, on a log scale if the values span much."""
    low, high = min(values), max(values)
    if low > 0 and (high / low > 20 if log is None else log):
        margin = (high / low) ** 0.05
        log_scale(ax, "x", low / margin, high * margin)
    else:
        whole = all(value % 1 == 0 for value in values)
        ax.xaxis.set_major_locator(MaxNLocator(max(2, min(5, room(ax, style) // 8)), integer=whole))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: short(x)))


@plot
def plot_grid(
    runs: pd.DataFrame,
    keys: tuple[str, str] = ("agent.replay", "agent.target_net"),
    metric: str = "mean_return",
    at_step: int | None = None,
    metrics: Metrics = METRICS,
    *,
    ax: Axes,
    style: Style,
) -> Drawn:
    """A metric's mean in each cell of a grid over two keys."""
    if not (arms := cells(one_task(runs), keys)):
        raise NothingToDraw(f"the arms do not form a grid over {keys[0]} and {keys[1]}")
    summary = _scores_of(runs, metric, metrics, at_step)[1].reindex(list(arms.values()))
    rows, columns = (list(dict.fromkeys(cell[i] for cell in arms)) for i in range(2))
    lower = metric in (known := chosen(runs, metrics)) and known[metric].better == "lower"
    means = summary["mean"].to_numpy(float).reshape(len(rows), len(columns))
    image = ax.imshow(means, cmap="viridis_r" if lower else "viridis", aspect="auto")
    colour_bar(ax, image, plain(style.shown.metric(metric), max(16, room(ax, style) // 2)))
    fits = len(rows) <= 6 and 10 * len(columns) <= room(ax, style)
    for i, row in enumerate(summary.itertuples() if fits else ()):
        text = number(row.mean) + f"\n{row.n_diverged} diverged" * bool(row.n_diverged)
        bright = np.isnan(row.mean) or sum(image.to_rgba(row.mean)[:2]) > 0.8
        place: Any = {"ha": "center", "va": "center", "size": style.font_size}
        ax.text(i % len(columns), i // len(columns), text, color="k" if bright else "w", **place)
    longest = max(map(len, columns)) + 2
    for axis, labels, most in (
        (ax.xaxis, columns, 0.8 * room(ax, style) / longest),
        (ax.yaxis, rows, 10),
    ):
        every = int(np.ceil(len(labels) / most))
        axis.set_ticks(range(0, len(labels), every), [plain(x) for x in labels[::every]])
    ax.set(ylabel=plain(keys[0]), xlabel=plain(keys[1]))
    ax.set_title(plain(style.shown.task(runs.task.iloc[0]), room(ax, style)))
    return Drawn("Each cell is an arm's mean over seeds. Yellow is better.")


def colour_bar(ax: Axes, image: Any, label: str, width: float = 0.04) -> None:
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, width, 1)), label=label)
    bar.set_ticks(MaxNLocator(4), labels=None)
    bar.formatter = FuncFormatter(lambda x, _: short(x))
