"""Greedy episodes on an env and a random stream of their own."""

from collections.abc import Callable

import numpy as np

from rl import chance, loop
from rl.build import Task
from rl.core import NEVER, Agent
from rl.jit import compilable
from rl.sources import is_ours

GOLDEN = 0x9E3779B97F4A7C15F39CC0605CEDC835  # spreads steps over the generator's 128-bit states


class Evaluator:
    def __init__(self, task: Task, agent: Agent, rng: np.random.Generator, episodes: int) -> None:
        self.task, self.rng, self.episodes = task, rng, episodes
        self.stream = dict(rng.bit_generator.state)
        self.origin = self.stream["state"]["state"]
        self.actor = loop.Greedy(agent, loop.Chooser(rng))
        self.track = loop.start(task.spec, task.max_steps)
        env = task.make(rng)
        self.drive = loop.driver(env, self.actor, self.track)
        # Any other env may remember earlier evaluations, or draw from a global generator.
        self.reusable = compilable(env) and is_ours(type(env).__module__)
        self.contained = self.reusable and compilable(agent)

    def __call__(self, step: int, slice_steps: int, poll: Callable[[], None]) -> dict[str, float]:
        """Depends on the agent, the seed and the step alone."""
        self.stream["state"]["state"] = state = (self.origin + step * GOLDEN) % 2**128
        self.rng.bit_generator.state = self.stream
        if self.contained:
            return self._play(slice_steps, poll)
        with chance.aside(state >> 64):
            if not self.reusable:
                self.drive = loop.driver(self.task.make(self.rng), self.actor, self.track)
            return self._play(slice_steps, poll)

    def _play(self, slice_steps: int, poll: Callable[[], None]) -> dict[str, float]:
        track = self.track
        track.counts.fill(0)
        track.totals.fill(0)
        for until in range(slice_steps, NEVER, slice_steps):
            self.drive(until, self.episodes)
            n, earned, length, truncated = track.totals.tolist()
            if n == self.episodes:
                break
            track.counts[loop.FILLED] = 0
            poll()
        return {
            "eval/return": earned / n,
            "eval/length": length / n,
            "eval/truncated": truncated / n,
        }
