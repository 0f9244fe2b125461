"""Learning curves. Each function takes runs, optional `ax` and `style`, and returns axes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from rl.analysis import curves, stats
from rl.analysis.load import Runs, budget_axis, load_runs, one_task
from rl.core import Array
from rl.errors import unknown
from rl.reporting.canvas import Drawn, NothingToDraw, columns_for, on_panels, plot, room
from rl.reporting.fonts import plain
from rl.reporting.names import listing
from rl.reporting.style import Style, look

AXES = {"step": "Environment steps", "episode": "Episodes", "seconds": "Seconds of training"}
BANDS = {
    None: "Thin lines are single seeds, and the thick line is their mean.",
    "bootstrap": "The line is the mean, and the band is its 95% bootstrap confidence interval.",
    "t": (
        "The line is the mean, and the band is its 95% Student-t confidence interval, clipped to "
        "the range of the seeds."
    ),
    "se": "The line is the mean over seeds, and the band is one standard error to each side.",
    "iqm": "The line is the interquartile mean, and the band is its 95% bootstrap interval.",
    "none": "The line is the mean over seeds.",
}
LOWEST_CUT = " The axis cuts off the lowest values."
HIGHEST_CUT = LOWEST_CUT.replace("lowest", "highest")
Curve = Callable[[pd.DataFrame], tuple[Array, Array]]


@plot
def plot_curves(
    runs: pd.DataFrame, tag: str = "eval/return", x: str | None = None, *, ax: Axes, style: Style
) -> Drawn:
    """Each arm's curve of a logged tag, by `step`, `episode` or `seconds`."""
    axis = x or budget_axis(one_task(runs))
    if axis not in AXES:
        raise unknown("axis", axis, AXES)

    def curve(arm: pd.DataFrame) -> tuple[Array, Array]:
        at, values = curves.logged(arm, tag, axis)
        return at, curves.smoothed(values, style.smooth or 1)

    drawn = _lines(ax, style, runs, curve, tag)
    drawn.caption += f" Each run is smoothed over {style.smooth} points." * (
        (style.smooth or 1) > 1
    )
    n_arms = len(drawn.entries)
    floor = runs.get("task.regret_floor", pd.Series()).max() if tag == "exact/regret" else 0
    marks = [(floor, "regret of Q*'s own policy")] if floor > 0 else []
    for y, text in [(0, "no bias")] if tag == "exact/q_bias" else marks:
        drawn.entries.append((ax.axhline(y, color="0.3", linewidth=0.8, linestyle=":"), text))
    ax.set_xlabel(AXES[axis])
    if axis == "seconds":  # methods differ by orders of magnitude
        times = np.concatenate([line.get_xdata() for line in ax.lines[:n_arms]])
        log_scale(ax, "x", times[times > 0].min(initial=times.max()) / 1.2, 1.2 * times.max())
    return drawn


@plot
def plot_episodes(runs: pd.DataFrame, column: str = "return", *, ax: Axes, style: Style) -> Drawn:
    """Each arm's curve of the `return` or `length` of every training episode."""
    if column not in ("return", "length"):
        raise unknown("column", column, ["return", "length"])
    windows = set()

    def curve(arm: pd.DataFrame) -> tuple[Array, Array]:
        at, values = curves.episodic(arm, column)
        window = style.smooth or curves.fitting_window(len(at))
        windows.update([round(window * at[-1] / len(at))] if len(at) else [])
        return at, curves.smoothed(values, window)

    drawn = _lines(ax, style, runs, curve, column)
    if max(windows) > 1:
        span = " to ".join(f"{n:,}" for n in sorted({min(windows), max(windows)}))
        drawn.caption += f" Each run is smoothed over its last {span} episodes."
    ax.set_xlabel("Episodes")
    return drawn


def plot_overview(
    runs: Runs, tag: str = "eval/return", x: str | None = None, style: Style | None = None
) -> list[Axes]:
    """`plot_curves` in a panel for each task, with one legend."""
    table, look = (style or Style()).arrange(load_runs(runs))
    return on_panels(table.task.nunique(), look, lambda axes: overview(table, tag, x, axes, look))


def overview(
    runs: pd.DataFrame, tag: str, x: str | None, axes: Sequence[Axes], style: Style
) -> Drawn:
    entries: dict[str, Any] = {}
    sentences: list[str] = []
    for ax, (task, of_task) in zip(axes, runs.groupby("task", sort=False)):
        try:
            drawn = plot_curves.__wrapped__(of_task, tag, x, ax=ax, style=style)  # type: ignore[attr-defined]
        except NothingToDraw:
            ax.set(xticks=[], yticks=[], title=plain(style.shown.task(str(task)), room(ax, style)))
            ax.text(0.5, 0.5, "no data", ha="center", va="center", size=style.font_size)
            continue
        entries |= {text.rpartition(" (n=")[0] or text: handle for handle, text in drawn.entries}
        sentences += drawn.caption.replace(". ", ".\n").splitlines()
    if not entries:
        raise NothingToDraw(f"no finished run logged {tag}")
    if len(axes) > 1:
        columns = columns_for(len(axes), style)
        for i, ax in enumerate(axes):
            ax.set_ylabel(ax.get_ylabel() * (i % columns == 0))
            short = room(ax, style) < 20
            ax.set_xlabel(
                ax.get_xlabel().replace("Environment s", "S").replace(" of training", "")
                if short
                else ax.get_xlabel()
            )
    return Drawn(" ".join(dict.fromkeys(sentences)), [(h, text) for text, h in entries.items()])


def _lines(ax: Axes, style: Style, runs: pd.DataFrame, curve: Curve, what: str) -> Drawn:
    drawn, middles, kinds, absent = Drawn(), [], [], []
    by_curve = defaultdict(list)
    arms = list(one_task(runs).groupby("arm", sort=False))
    for arm, of_arm in arms:
        x, values = curve(of_arm)
        if not len(x):
            absent.append(style.shown.arm(str(arm)))
            continue
        n, line = len(values), look(of_arm.arm_index.iloc[0])
        kind = style.band or (None if n < stats.ENOUGH_SEEDS else "bootstrap")
        middle, low, high = stats.band(values, kind or "none")
        lone: Any = {"marker": "o", "ms": 3} if len(x) <= 12 else {}  # nothing is known between
        (handle,) = ax.plot(x, middle, linewidth=1.4 if len(arms) <= 6 else 0.9, **line, **lone)
        if n > 1 and kind is None:
            seeds = np.stack(np.broadcast_arrays(x, values), axis=-1)
            faint = min(0.4, 1 / len(arms))
            ax.add_collection(LineCollection(list(seeds), color=line["color"], lw=0.6, alpha=faint))
        elif n > 1 and kind != "none":
            shade = min(0.2, 0.9 / len(arms))
            ax.fill_between(x, low, high, color=line["color"], alpha=shade, linewidth=0)
        count = f"n={n}" + f" of {len(of_arm)}" * (n < len(of_arm))
        drawn.entries.append((handle, f"{style.shown.arm(str(arm))} ({count})"))
        middles.append(middle)
        by_curve[x.tobytes(), middle.tobytes()].append(style.shown.arm(str(arm)))
        kinds += [kind] * (n > 1)
    if not middles:
        raise NothingToDraw(f"no finished run logged {what}")
    ax.autoscale_view()
    drawn.caption = (
        " ".join(BANDS[kind] for kind in dict.fromkeys(kinds)) or "Each line is one seed."
    )
    if len(set(kinds)) > 1:
        drawn.caption = (
            f"{BANDS['bootstrap']} An arm with under ten seeds has a thin line for each seed."
        )
    drawn.caption += f" There is no such curve for {listing(absent)}." * bool(absent)
    for same in (each for each in by_curve.values() if len(each) > 1):
        task = style.shown.task(runs.task.iloc[0])
        drawn.caption += f" On {task}, the lines of {listing(same)} coincide."
    title = plain(style.shown.task(runs.task.iloc[0]), room(ax, style))
    ax.set(ylabel=plain(style.shown.tag(what), max(16, int(0.62 * room(ax, style)))), title=title)
    ax.xaxis.set_major_locator(
        MaxNLocator(min(6, max(2, room(ax, style) // 8)), integer=True, steps=[1, 2, 2.5, 5, 10])
    )
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: short(x)))
    ax.set_xmargin(0.02)
    plain_ticks(ax)
    drawn.caption += _fit_y(ax, middles, what == "train/loss")
    return drawn


def _fit_y(ax: Axes, middles: list[Array], is_loss: bool) -> str:
    """A few wild early values would flatten the rest. Gives a sentence for the caption."""
    every, late = np.concatenate(middles), np.concatenate([x[len(x) // 12 :] for x in middles])
    span, (least, most) = np.ptp(late), ax.dataLim.intervaly
    if is_loss and 0 < 30 * every.min() < every.max():
        # A table's loss falls without end. An arm that blows up must not raise this floor.
        bottom = max(every.min(), 1e-6 * min(each.max() for each in middles)) / 2
        log_scale(ax, "y", bottom, max(3 * every.max(), most))
        return LOWEST_CUT * bool(least < bottom)
    if span and every.min() < late.min() - 6 * span:
        ax.set_ylim(late.min() - 0.5 * span, most + 0.1 * span)
        return LOWEST_CUT
    if span and every.max() > late.max() + 6 * span:
        ax.set_ylim(least - 0.1 * span, late.max() + 0.5 * span)
        return HIGHEST_CUT
    return ""


def plain_ticks(ax: Axes) -> None:
    """A fixed number of them, which the layout can then rely on."""
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: short(y)))


def log_scale(ax: Axes, name: str, low: float, high: float) -> None:
    ax.set(**{f"{name}lim": (low, high)})
    ax.set(**{f"{name}scale": "log"})
    axis = getattr(ax, f"{name}axis")
    subs = (1,) if high > 30 * low else (1, 3) if high > 8 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=subs, numticks=5 if name == "y" else 4))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda x, _: short(x)))


def short(value: float) -> str:
    for suffix, size in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if 1e12 > abs(value) >= size:
            return f"{value / size:g}{suffix}".replace("-", "−")
    return f"{round(value, 14) + 0.0:g}".replace("e-0", "e-").replace("-", "−")
