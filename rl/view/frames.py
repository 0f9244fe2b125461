"""A task's state as an image."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw

from rl.core import Observation
from rl.envs.finite import Mdp
from rl.errors import InputError

COLOURS = {"#": (64, 64, 64), "X": (213, 94, 0), "G": (240, 228, 66), "S": (200, 225, 245)}
AGENT, SIZE = (0, 114, 178), 480


def painter(env: Any, mdp: Mdp | None) -> Callable[[Observation], Image.Image]:
    if hasattr(env, "twin"):  # Gymnasium draws the tasks that match its own
        twin: Any = gymnasium.make(env.twin, render_mode="rgb_array").unwrapped

        def paint(_: Observation) -> Image.Image:
            twin.state = env.state
            return Image.fromarray(twin.render())

        return paint
    if hasattr(env, "render"):
        return lambda _: _enlarged(env.render())
    if mdp is None:
        raise InputError("this task has no `render`; watch it in the terminal")
    return (lambda state: _card(str(mdp.states[state]))) if mdp.cells is None else _board(mdp.cells)


def _enlarged(frame: Any) -> Image.Image:
    if frame is None:
        raise InputError("this task draws no images; watch it in the terminal")
    image = Image.fromarray(frame if frame.dtype == np.uint8 else (255 * frame).astype(np.uint8))
    scale = max(1, SIZE // max(image.size))
    return image.resize((scale * image.width, scale * image.height), Image.Resampling.NEAREST)


def _card(name: str) -> Image.Image:
    image = Image.new("RGB", (SIZE, SIZE // 3), "white")
    ImageDraw.Draw(image).text((SIZE / 2, SIZE / 6), name, AGENT, anchor="mm", font_size=40)
    return image


def _board(cells: Any) -> Callable[[Observation], Image.Image]:
    pixels = np.full((*cells.shape, 3), 250, np.uint8)
    for letter, colour in COLOURS.items():
        pixels[cells == letter] = colour
    side = max(2, SIZE // max(cells.shape))
    pixels = pixels.repeat(side, 0).repeat(side, 1)
    if side > 5:
        pixels[::side] = pixels[:, ::side] = 190

    def paint(state: Observation) -> Image.Image:
        image, (row, column) = Image.fromarray(pixels), divmod(int(state), cells.shape[1])
        centre = (column + 0.5) * side, (row + 0.5) * side
        ImageDraw.Draw(image).circle(centre, max(2, side / 3), AGENT)
        return image

    return paint
