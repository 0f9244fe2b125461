"""Greedy episodes on an env and a random stream of their own."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from rl import chance, loop
from rl.build import Task, close
from rl.core import NEVER, Agent
from rl.jit import compilable

GOLDEN = 0x9E3779B97F4A7C15F39CC0605CEDC835  # spreads steps over the generator's 128-bit states


class Evaluator:
    def __init__(self, task: Task, agent: Agent, rng: np.random.Generator, episodes: int) -> None:
        self.task, self.rng, self.episodes = task, rng, episodes
        self.stream = dict(rng.bit_generator.state)
        self.origin = self.stream["state"]["state"]
        self.actor = loop.Greedy(agent, loop.Chooser(rng))
        self.track = loop.start(task.spec, task.max_steps)
        # Any other env may remember earlier evaluations, so each one gets a new env.
        if task.built_in:
            self.drive = loop.driver(task.make(rng), self.actor, self.track)
        self.contained = task.built_in and compilable(agent)  # draws on no global generator

    def __call__(self, step: int, slice_steps: int, poll: Callable[[], None]) -> dict[str, float]:
        """Depends on the agent, the seed and the step alone."""
        self.stream["state"]["state"] = state = (self.origin + step * GOLDEN) % 2**128
        self.rng.bit_generator.state = self.stream
        if self.contained:
            return self._play(slice_steps, poll)
        with chance.aside(state >> 64), ExitStack() as stack:
            if not self.task.built_in:
                env = self.task.make(self.rng)
                stack.callback(close, env)
                self.drive = loop.driver(env, self.actor, self.track)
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
