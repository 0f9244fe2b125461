"""Draws a report's figures into files, on several cores where that is safe."""

import inspect
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image

from rl.reporting import canvas, markup
from rl.reporting.canvas import Drawn, NothingToDraw
from rl.reporting.folder import Folder
from rl.reporting.markup import Block
from rl.reporting.style import Style

FEW = 4


@dataclass(eq=False)
class Drawing:
    name: str
    draw: Callable[[list[Axes], Style], Drawn]
    style: Style
    panels: int = 1
    asked_for: bool = False  # so its absence needs a word
    narrow: Drawing | None = None  # takes its place on a small screen
    loads_agents: bool = False  # which is slow the first time in each process


_waiting: list[tuple[Drawing, Path]] = []  # a forked worker inherits these, so none is pickled


def draw_all(drawings: Sequence[Drawing], folder: Path, workers: int) -> list[str | NothingToDraw]:
    """What each says of itself, or why there is none."""
    folder.mkdir(parents=True, exist_ok=True)
    _waiting[:] = [(drawing, folder) for drawing in drawings]
    try:
        if workers < 2 or sys.platform != "linux":  # elsewhere a fork is unsafe, or impossible
            return list(map(_draw, range(len(drawings))))
        slow = [i for i, drawing in enumerate(drawings) if drawing.loads_agents]
        # A few go to one worker, and first, so that only it pays for loading.
        jobs = [slow] if len(slow) <= FEW else [[i] for i in slow]
        jobs += [[i] for i in range(len(drawings)) if i not in slow]
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(min(workers, len(jobs)), context) as pool:
            said = dict(zip(chain(*jobs), chain(*pool.map(_draw_some, jobs))))
        return [said[i] for i in range(len(drawings))]
    finally:
        _waiting.clear()


def _draw_some(job: list[int]) -> list[str | NothingToDraw]:
    return list(map(_draw, job))


def _draw(i: int) -> str | NothingToDraw:
    drawing, folder = _waiting[i]
    axes = canvas.panels(drawing.panels, drawing.style)
    try:
        drawn = drawing.draw(axes, drawing.style)
    except NothingToDraw as reason:
        return reason
    figure = canvas.finish(axes, drawn, drawing.style)
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())  # type: ignore[attr-defined]
    image = Image.fromarray(pixels).convert("RGB")
    image.save(folder / f"{drawing.name}.png", compress_level=2, dpi=(figure.dpi,) * 2)
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(folder / f"{drawing.name}.pdf", metadata={"CreationDate": None})
    return drawn.caption


def with_figures(blocks: list[Block], folder: Folder, workers: int) -> list[Block]:
    """Draws them, and leaves out those that have no data."""
    wanted = [x.content for x in markup.each_block(blocks) if x.kind == "figure"]
    wanted += [each.narrow for each in wanted if each.narrow]
    said = dict(zip(wanted, draw_all(wanted, folder.path / "figures", workers)))
    for drawing in (each for each in wanted if isinstance(said[each], str)):
        for suffix in "png", "pdf":
            folder.claim(f"figures/{drawing.name}.{suffix}")
    return list(_settled(blocks, said))


def _settled(blocks: Sequence[Block], said: dict[Drawing, str | NothingToDraw]) -> Iterator[Block]:
    for block in blocks:
        if block.kind == "details":
            if inner := list(_settled(block.content, said)):
                yield block._replace(content=inner)
        elif block.kind != "figure":
            yield block
        elif isinstance(text := said[block.content], str):
            yield block._replace(caption=f"{block.caption.strip()} {text}".strip())
        elif block.content.asked_for:
            yield Block("p", f"The figure {block.content.name} is left out: {text}.")


def on_one(
    plot: Callable[..., Any],
    runs: pd.DataFrame,
    options: dict[str, Any],
    ylim: tuple[float, float] | None,
    axes: list[Axes],
    style: Style,
) -> Drawn:
    if runs.empty:
        raise NothingToDraw("no runs match its filters")
    drawn = inspect.unwrap(plot)(runs, ax=axes[0], style=style, **options)
    if ylim:
        axes[0].set_ylim(ylim)
    return drawn
