"""Plays a stored agent's greedy episodes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.live import Live

from rl import loop
from rl.core import NEVER, Observation
from rl.errors import InputError
from rl.jit.many import many
from rl.trained import Trained
from rl.view.live import Watched, scene

See = Callable[[Observation, int, float], None]
MAX_FRAMES = 2000


def play(agent: Trained, episodes: int, see: See) -> Iterator[tuple[float, int, bool]]:
    """Each episode's return, length and truncation."""
    track = loop.start(agent.task.spec, agent.task.max_steps, getattr(agent.env, "game", None))
    actor = loop.Greedy(agent.agent, loop.Chooser(agent.rng))
    for episode in range(episodes):
        track.counts[loop.FILLED] = 0
        loop.loop(many([Watched(agent.env, see)]), actor, track, NEVER, episode + 1)
        yield track.ended[0].item()


@contextmanager
def terminal(agent: Trained, fps: float) -> Iterator[See]:
    with Live(auto_refresh=False) as screen:

        def see(obs: Observation, length: int, earned: float) -> None:
            caption = f"step {length}, return {earned:g}"
            screen.update(scene(agent.task, agent.agent, obs, caption, 0), refresh=True)
            time.sleep(1 / fps if screen.console.is_terminal else 0)

        yield see


@contextmanager
def window(agent: Trained, fps: float) -> Iterator[See]:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    from rl.view.frames import painter

    pygame.display.init()
    if (
        pygame.display.get_driver() in ("dummy", "offscreen")
        and "SDL_VIDEODRIVER" not in os.environ
    ):
        raise InputError("there is no display for a window; use --gif FILE")
    paint, clock = painter(agent.env, agent.task.mdp), pygame.time.Clock()

    def see(obs: Observation, length: int, earned: float) -> None:
        image = paint(obs).convert("RGB")
        screen = pygame.display.get_surface() or pygame.display.set_mode(image.size)
        screen.blit(pygame.image.frombytes(image.tobytes(), image.size, "RGB"), (0, 0))
        pygame.display.set_caption(f"step {length}, return {earned:g}")
        pygame.display.flip()
        clock.tick(fps)
        if pygame.event.get(pygame.QUIT):
            raise SystemExit

    try:
        yield see
    finally:
        pygame.quit()


@contextmanager
def gif(agent: Trained, fps: float, path: Path) -> Iterator[See]:
    from rl.view.frames import painter

    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Gymnasium draws with pygame
    paint = painter(agent.env, agent.task.mdp)
    frames: list[Any] = []

    def see(obs: Observation, length: int, earned: float) -> None:
        if len(frames) < MAX_FRAMES:
            frames.append(paint(obs).convert("RGB").quantize(64, method=2))

    yield see
    if len(frames) == MAX_FRAMES:
        print(f"The GIF stops at its limit of {MAX_FRAMES} frames.")
    frames[0].save(
        path, "GIF", save_all=True, append_images=frames[1:], duration=1000 / fps, loop=0
    )
