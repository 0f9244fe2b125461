"""What a search tried: each trial's score against each key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rl.analysis.load import Runs, load_runs, one_task
from rl.config.tree import spell
from rl.errors import InputError
from rl.reporting.canvas import Drawn, columns_for, on_panels, room
from rl.reporting.curve_figures import plain_ticks
from rl.reporting.fonts import plain
from rl.reporting.score_figures import number_axis
from rl.reporting.style import Style, look
from rl.store.arms import Notes, read_notes


def notes_of(runs: pd.DataFrame) -> Notes:
    return read_notes(Path(runs.path.iloc[0]).parent)


def plot_search(runs: Runs, style: Style | None = None) -> list[Axes]:
    """A panel for each key that the search for one arm on one task has tried."""
    look, table = style or Style(), one_task(load_runs(runs))
    if table.arm.nunique() > 1 or not notes_of(table).search:
        raise InputError("give the runs of one arm that a search has chosen")
    return on_panels(len(notes_of(table).tuned), look, lambda axes: trials(table, axes, look))


def trials(runs: pd.DataFrame, axes: Sequence[Axes], style: Style) -> Drawn:
    notes, colour = notes_of(runs), look(runs.arm_index.iloc[0])["color"]
    every = notes.search["trials"]
    scored = [trial for trial in every if trial["score"] is not None]
    finalists = [trial for trial in every if trial["retried"] is not None]
    kinds = [
        (
            scored,
            "score",
            "trial",
            {"marker": "o", "ms": 4, "color": colour, "alpha": 0.6, "mew": 0},
        ),
        (finalists, "retried", "finalist on new seeds", {"marker": "s", "ms": 5, "mfc": "none"}),
        (
            [x for x in finalists if x["won"]],
            "retried",
            "winner",
            {"marker": "*", "ms": 11, "mfc": "gold", "zorder": 1.8},
        ),
    ]
    for i, (ax, (key, found)) in enumerate(zip(axes, notes.tuned.items())):
        listed, entries = None if "scale" in found else list(map(spell, found["grid"])), []
        for some, column, label, marks in kinds:
            values = [trial["values"][key] for trial in some]
            x = [listed.index(spell(value)) for value in values] if listed else values
            options: Any = {"color": "k", "mew": 0.8, "linestyle": ""} | marks
            entries.append((ax.plot(x, [trial[column] for trial in some], **options)[0], label))
        if listed:
            crowded = len(listed) * (max(map(len, listed)) + 1) > room(ax, style)
            ax.set_xticks(range(len(listed)), [plain(x, 24) for x in listed], rotation=90 * crowded)
            ax.set_xlim(-0.5, len(listed) - 0.5)
        else:
            ax.update_datalim([(x, 0) for x in found["grid"]], updatey=False)
            number_axis(ax, found["grid"], style, found["scale"] == "log")
        plain_ticks(ax)
        ax.set_ymargin(0.1)
        ax.set_xlabel(plain(key.removeprefix("agent."), room(ax, style)))
        if i % columns_for(len(axes), style) == 0:
            ax.set_ylabel(plain(style.shown.metric(notes.search["metric"]), 18))
    arm, task = style.shown.arm(runs.arm.iloc[0]), style.shown.task(runs.task.iloc[0])
    caption = f"The {len(every)} trials for {arm} on {task}. Each dot is a mean over tuning seeds."
    lost = len(every) - len(scored)
    return Drawn(caption + f" Trials that diverged or could not run: {lost}." * bool(lost), entries)
