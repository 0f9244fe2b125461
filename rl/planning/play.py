"""Random play of a user's task, which the trial observes."""

import time

import numpy as np

from rl import chance
from rl.build import Setup, source_builder
from rl.core import Transition
from rl.envs.boundary import Boundary
from rl.envs.findings import Findings
from rl.errors import InputError
from rl.loop import GOES_ON, SCORE

SEED = 0
STEPS, IMAGE_STEPS = 1000, 200  # of random play
PROBE_STEPS, PROBE_SECONDS = 20_000, 10  # of waiting for an episode to end by itself


def on_trial(setup: Setup, findings: Findings, seed: int = SEED) -> Boundary:
    with chance.aside(seed):
        task = Boundary(source_builder(setup), seed, findings)
    task.on_trial = True
    return task


class Play:
    """Uniformly random legal actions."""

    def __init__(self, task: Boundary) -> None:
        self.task, self.limit, self.rng = task, task.source.max_steps, np.random.default_rng(SEED)
        self.obs, self.length, self.earned = task.reset(), 0, 0.0
        self.lengths: list[int] = []  # of the episodes that the task ended itself
        self.cut: list[int] = []  # those among them that it truncated
        self.longest, self.rewards_differ = 0, False

    def take(self, n: int) -> list[Transition]:
        return [self.step() for _ in range(n)]

    def explore(self) -> list[Transition]:
        """Then with each action held for a while, which gets much further (Dabney et al. 2021)."""
        n = IMAGE_STEPS if self.task.spec.width > 1000 else STEPS
        steps = self.take(n)
        while len(steps) < 1.5 * n:
            draw, hold = self.rng.random(), int(min(self.rng.random() ** -1.5, n / 10))
            for _ in range(hold):
                steps.append(self.step(draw))
                if self.length == 0:
                    break
        return steps

    def step(self, draw: float | None = None) -> Transition:
        task, game = self.task, self.task.source.game
        draw = self.rng.random() if draw is None else draw
        action = int(draw * task.spec.n_actions)
        if task.spec.masked or task.spec.legal is not None:
            legal = task.spec.legal_actions(self.obs).nonzero()[0]
            action = int(legal[int(draw * len(legal))])
        obs, reward, terminated, truncated = task.step(action)
        t = Transition(self.obs, action, reward, obs, terminated, truncated and not terminated)
        self.obs, self.length, self.earned = obs, self.length + 1, self.earned + reward
        self.longest = max(self.longest, self.length)
        if game and not (terminated or truncated):
            self.rewards_differ |= not np.isclose(self.earned, game.score)
        if terminated or truncated:
            self.obs = task.reset()
            if game and task.game[GOES_ON]:
                return t
            self.rewards_differ |= bool(game) and not np.isclose(self.earned, task.game[SCORE])
            self.lengths.append(self.length)
            self.cut += [self.length] * t.truncated
            self.length, self.earned = 0, 0.0
        elif self.length == self.limit:
            self.restart()
        return t

    def restart(self) -> None:
        self.task.start_game()
        self.obs, self.length, self.earned = self.task.reset(), 0, 0.0

    def wait_for_end(self, safe: int) -> None:
        """A task need not work past `safe` steps, where runs would have truncated it."""
        limited, self.limit, deadline = self.limit, None, time.monotonic() + PROBE_SECONDS
        while 0 < self.length < PROBE_STEPS or not (self.lengths or self.length):
            try:
                self.step()
            except Exception:
                if self.length < safe:
                    raise
                return
            if time.monotonic() > deadline:
                if limited or self.lengths:
                    return
                raise InputError(
                    f"it states no time limit, and had not ended after {self.length:,} steps; "
                    "give one with env.max_steps=N"
                )
