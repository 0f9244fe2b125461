"""Greedy episodes on a copy of the run's task, with a random stream of their own."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from rl import chance, loop, state
from rl.core import NEVER, Agent
from rl.envs.task import BuiltInTask, Task
from rl.jit import compilable
from rl.origin import sources

GOLDEN = 0x9E3779B97F4A7C15F39CC0605CEDC835  # spreads steps over the generator's 128-bit states


class Evaluator:
    def __init__(self, task: Task, agent: Agent, rng: np.random.Generator, episodes: int) -> None:
        self.task, self.rng, self.episodes = task, rng, episodes
        self.stream = dict(rng.bit_generator.state)
        self.origin = self.stream["state"]["state"]
        self.actor = loop.Greedy(getattr(agent, "values_only", agent), loop.Chooser(rng))
        # Only our own compiled code runs, which draws on no global generator.
        self.contained = (
            isinstance(task, BuiltInTask)
            and compilable(agent)
            and all(map(sources.is_ours, state.modules(agent)))
        )
        if self.contained:
            self._mount(ExitStack())

    def __call__(self, step: int, slice_steps: int, poll: Callable[[], None]) -> loop.Totals:
        """Depends on the agent, the task, the seed and the step alone."""
        self.stream["state"]["state"] = position = (self.origin + step * GOLDEN) % 2**128
        self.rng.bit_generator.state = self.stream
        if self.contained:
            return self._play(slice_steps, poll)
        with chance.aside(position >> 64), ExitStack() as stack:
            self._mount(stack)
            return self._play(slice_steps, poll)

    def _mount(self, stack: ExitStack) -> None:
        env: Any = stack.enter_context(self.task.copy(self.rng))
        self.track = loop.start(self.task.spec, self.task.max_steps, getattr(env, "game", None))
        self.drive = loop.driver([env], self.actor, self.track)

    def _play(self, slice_steps: int, poll: Callable[[], None]) -> loop.Totals:
        track = self.track
        track.counts.fill(0)
        track.totals.fill(0)
        for until in range(slice_steps, NEVER, slice_steps):
            self.drive(until, self.episodes)
            totals = loop.Totals(*track.totals.tolist())
            if totals.episodes == self.episodes:
                break
            track.counts[loop.FILLED] = 0
            poll()
        return totals
