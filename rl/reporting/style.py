"""How figures look, and what arms are called in a report."""

import functools
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib import font_manager
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from rl.analysis.load import load_runs
from rl.errors import InputError, unknown

# Okabe and Ito's colours, then Tol's; the dashes keep neighbours apart in any light.
COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
    "#888888",
    "#44AA99",
]
DASHES = ["-", "--", ":", "-."]


@dataclass(frozen=True)
class Style:
    width: float = 6.4  # inches
    font: str = "DejaVu Sans"
    font_size: float = 9.0
    names: Mapping[str, str] = field(default_factory=dict)  # from an arm's label to its name
    order: Sequence[str] = ()  # labels or names; other arms follow
    smooth: int = 1  # points in a curve's trailing mean; changes no table

    def __post_init__(self) -> None:
        if not (2 <= self.width <= 40 and 4 <= self.font_size <= 40 and self.smooth >= 1):
            raise InputError(
                "give a width of 2 to 40, a font size of 4 to 40, and smooth of 1 or more"
            )
        try:
            font_manager.findfont(
                font_manager.FontProperties(family=[self.font]), fallback_to_default=False
            )
        except ValueError:
            raise unknown("font", self.font, ["serif", *font_manager.get_font_names()]) from None

    def rc(self) -> Any:
        sizes = ["font.size", "axes.labelsize", "axes.titlesize", "legend.fontsize"]
        sizes += ["xtick.labelsize", "ytick.labelsize"]
        rc: Any = sns.axes_style("whitegrid") | dict.fromkeys(sizes, self.font_size)
        rc |= {"font.family": self.font, "grid.color": "0.92", "pdf.fonttype": 42}
        return plt.rc_context(rc)

    def arrange(self, runs: pd.DataFrame) -> pd.DataFrame:
        """The runs with their arms renamed and in order. An arm keeps its colour."""
        runs = runs.assign(arm=runs.arm.map(lambda arm: self.names.get(arm, arm)))
        place = {self.names.get(arm, arm): i for i, arm in enumerate(self.order)}
        return runs.sort_values(
            "arm", key=lambda arms: arms.map(place).fillna(len(place)), kind="stable"
        )

    def check(self, labels: Sequence[str]) -> None:
        for name in [*self.names, *self.order]:
            if name not in labels and (name in self.names or name not in self.names.values()):
                raise unknown("arm", name, labels)
        renamed = {self.names.get(label, label) for label in labels}
        if len(renamed) < len(set(labels)):
            raise InputError("two arms cannot share a name")


def figure(draw: Callable[..., None]) -> Callable[..., Axes]:
    """Gives `draw(runs, ..., ax, style)` optional axes and style, and returns the axes."""

    @functools.wraps(draw)
    def plot(
        runs: Any, *args: Any, ax: Axes | None = None, style: Style | None = None, **options: Any
    ) -> Axes:
        style = style or Style()
        with style.rc():
            own = ax is None
            if ax is None:
                _, ax = plt.subplots(
                    figsize=(style.width, max(0.55 * style.width, 0.3 * style.font_size)),
                    layout="constrained",
                )
            canvas: Any = ax.figure
            try:
                draw(style.arrange(load_runs(runs)), *args, ax=ax, style=style, **options)
            except BaseException:
                if own:
                    plt.close(canvas)
                raise
            if own and (key := ax.get_legend()):  # make room, so that the plot keeps its size
                canvas.set_figheight(
                    canvas.get_figheight() + key.get_window_extent().height / canvas.dpi
                )
        return ax

    return plot


def look(index: int) -> dict[str, Any]:
    dash = DASHES[(index // 6 + index // len(COLOURS)) % len(DASHES)]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dash}


def plain(text: str, width: int = 70) -> str:
    """Wrapped, and never read as mathematics."""
    return textwrap.fill(text, width).replace("$", r"\$")


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], style: Style) -> None:
    """Below the axes, where it can hide nothing."""
    room = int(ax.get_position().width / 0.78 * style.width * 72 / (0.6 * style.font_size))
    longest = max(len(text) for _, text in entries)
    ax.legend(
        [handle for handle, _ in entries],
        [plain(text, max(12, room - 10)) for _, text in entries],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=3.6,
        ncols=max(1, min(4, int(0.9 * room) // (longest + 7))),
        frameon=False,
    )
