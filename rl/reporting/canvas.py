"""Panels, their legend and their layout. Sizes are in inches, so that text keeps its own."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from rl.analysis.load import load_runs
from rl.errors import InputError
from rl.reporting import fonts
from rl.reporting.style import Style

PAD, DPI = 0.05, 160
# Room for a panel's own text, in lines of the font.
NARROWEST = 11.5


class NothingToDraw(InputError):
    """These runs lack what the figure shows."""


@dataclass
class Drawn:
    """What a function that has drawn on one panel says of it."""

    caption: str = ""
    entries: list[tuple[Any, str]] = field(default_factory=list)  # of the legend
    height: float | None = None  # of the plot, if it depends on what is in it


def columns_for(n: int, style: Style) -> int:
    most = max(1, min(4, int(style.width * 72 / style.font_size / NARROWEST)))
    return math.ceil(n / math.ceil(n / most))


def panels(n: int, style: Style, shown: bool = False) -> list[Axes]:
    """`shown` hands the figure to pyplot, as a notebook needs."""
    if shown:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(style.width, style.width))
    else:
        figure = FigureCanvasAgg(Figure((style.width, style.width), DPI)).figure
    columns = columns_for(n, style)
    return [figure.add_axes((0, 0, 0.8 / columns, 0.4 / columns)) for _ in range(n)]


def room(ax: Axes, style: Style) -> int:
    """About how many letters fit across these axes."""
    return int(ax.get_position().width * ax.figure.get_figwidth() * 72 / (0.58 * style.font_size))  # type: ignore[union-attr]


def dress(ax: Axes, style: Style) -> None:
    """Set on the axes themselves, since rcParams would miss axes that the caller made."""
    family, size = fonts.families(style.font), style.font_size
    for each in ax, *ax.child_axes:
        each.tick_params(which="both", labelsize=size, labelfontfamily=family, length=0, pad=3)
        offsets = each.xaxis.offsetText, each.yaxis.offsetText
        for text in each.title, each.xaxis.label, each.yaxis.label, *offsets:
            text.set(family=family, size=size)
        each.spines[:].set_color("0.8")
    ax.set_title(ax.get_title(), family=family, size=size, y=1, pad=4)  # which spares placing it
    for text in ax.texts:
        text.set_fontfamily(family)
    ax.set_axisbelow(True)
    if not ax.images:
        ax.grid(color="0.92")


def add_legend(ax: Axes, entries: Sequence[tuple[Any, str]], style: Style, inches: float) -> Any:
    """In as many columns as fit."""
    letters = int(inches * 72 / (0.56 * style.font_size)) - 6
    labels = [fonts.plain(text, letters) for _, text in entries]
    font: Any = {"family": fonts.families(style.font), "size": style.font_size}
    probe, renderer = Text(figure=ax.figure, **font), ax.figure.canvas.get_renderer()  # type: ignore[attr-defined]
    widths = []
    for label in labels:
        probe.set_text(label)
        widths.append(
            probe.get_window_extent(renderer).width / ax.figure.dpi + 3.2 * style.font_size / 72
        )
    columns = max(1, min(len(labels), int(inches / max(widths))))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))
    spacing: Any = {
        "handlelength": 1.6,
        "handletextpad": 0.5,
        "columnspacing": 1,
        "labelspacing": 0.3,
    }
    handles = [handle for handle, _ in entries]
    options: Any = {"loc": "upper center", "ncols": columns, "frameon": False, "borderpad": 0}
    return ax.legend(handles, labels, prop=font, **options, **spacing)


def finish(axes: Sequence[Axes], drawn: Drawn, style: Style) -> Figure:
    """Lays the panels out in one pass, with the legend below them."""
    figure: Any = axes[0].figure
    renderer = figure.canvas.get_renderer()
    width, columns = style.width, columns_for(len(axes), style)
    margins = []  # left, right, below and above each panel
    for ax in axes:
        dress(ax, style)
        ax.apply_aspect()
        outer = ax.get_tightbbox(renderer, bbox_extra_artists=ax.child_axes, for_layout_only=True)
        inner = ax.get_window_extent(renderer)
        assert outer
        sides = inner.x0 - outer.x0, outer.x1 - inner.x1, inner.y0 - outer.y0, outer.y1 - inner.y1
        margins.append([side / figure.dpi + PAD for side in sides])
        margins[-1][1] += 0.015 * width * bool(ax.child_axes)  # a colour bar grows with its panel
    lefts = [max(x[0] for x in margins[i::columns]) for i in range(columns)]
    right, rows = max(x[1] for x in margins), math.ceil(len(axes) / columns)
    across = max(0.5, (width - sum(lefts)) / columns - right)
    up = drawn.height or max(min(0.8 * across, 0.42 * width), 9 * style.font_size / 72)
    if (aspect := axes[0].get_aspect()) != "auto":
        up = min(0.6 * width, across * axes[0].get_data_ratio() * aspect)
    up = max(
        up, *(x.yaxis.label.get_window_extent(renderer).height / figure.dpi - 0.3 for x in axes)
    )
    key = add_legend(axes[0], drawn.entries, style, width - 2 * PAD) if drawn.entries else None
    foot = key.get_window_extent(renderer).height / figure.dpi + 2 * PAD if key else 0
    by_row = [margins[row * columns :][:columns] for row in range(rows)]
    below, above = ([max(x[side] for x in row) for row in by_row] for side in (2, 3))
    height = foot + sum(below) + sum(above) + rows * up
    figure.set_size_inches(width, height)
    for i, ax in enumerate(axes):
        row, column = divmod(i, columns)
        x = sum(lefts[: column + 1]) + column * (across + right)
        y = height - sum(above[: row + 1]) - sum(below[:row]) - (row + 1) * up
        ax.set_position((x / width, y / height, across / width, up / height))
    if key:
        key.borderaxespad = 0
        key.set_bbox_to_anchor((0.5, (foot - PAD) / height), figure.transFigure)
    return figure


def plot(draw: Callable[..., Drawn]) -> Callable[..., Axes]:
    """Gives `draw(runs, ..., ax, style)` optional axes and style, and returns the axes."""

    @functools.wraps(draw)
    def public(
        runs: Any, *args: Any, ax: Axes | None = None, style: Style | None = None, **options: Any
    ) -> Axes:
        table, style = (style or Style()).arrange(load_runs(runs))
        if ax is None:
            return on_panels(
                1, style, lambda axes: draw(table, *args, ax=axes[0], style=style, **options)
            )[0]
        drawn = draw(table, *args, ax=ax, style=style, **options)
        dress(ax, style)
        if drawn.entries:  # below the axes, where it can hide nothing
            inches = ax.get_window_extent().width / ax.figure.dpi
            key = add_legend(ax, drawn.entries, style, max(1.2 * inches, 1.5))
            key.borderaxespad = 3.6
            key.set_bbox_to_anchor((0.5, 0))
        return ax

    return public


def on_panels(n: int, style: Style, draw: Callable[[list[Axes]], Drawn]) -> list[Axes]:
    """A new figure, for a user's own script or notebook."""
    axes = panels(n, style, shown=True)
    try:
        finish(axes, draw(axes), style)
    except BaseException:
        from matplotlib import pyplot

        pyplot.close(axes[0].figure)  # type: ignore[arg-type]
        raise
    return axes
