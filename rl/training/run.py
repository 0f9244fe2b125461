"""A run in progress. It advances in short slices, and can be saved between any two."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from rl import chance, jit, loop
from rl.build import Setup, build_agent, build_task
from rl.core import NEVER, Agent, Clock, Env
from rl.envs.task import BuiltInTask, Task, UserTask
from rl.errors import InputError
from rl.jit import compilable
from rl.state import restore, snapshot
from rl.training.cost import step_seconds
from rl.training.evaluate import Evaluator
from rl.training.gain import Gain
from rl.training.pace import Pace

POINTS, BINS = 100, 30
SLICE_SECONDS = 0.05
PYTHON_SLICE = 16  # steps at first; nothing says how slow they are
LONGEST_SLICE = 512  # a step becomes slower when learning starts
_OUR_TAGS = {"", "step", "episode", "exact/regret", "exact/q_error", "exact/q_bias"} | {
    f"{kind}/{name}"
    for kind in ("train", "eval", "episodes")
    for name in ("return", "length", "agent_return", "truncated")
}

Point = dict[str, float]  # scalars by tag, with "step" and "episode"


def agent_scalars(agent: Agent, clock: Clock) -> Point:
    found = agent.scalars(clock) if hasattr(agent, "scalars") else {}
    for tag in found:
        if not isinstance(tag, str) or tag in _OUR_TAGS:
            raise InputError(f"scalars() cannot give the tag {tag!r}, which is tdlab's; rename it")
    return {tag: float(value) for tag, value in found.items()}


def agent_histograms(agent: Agent, clock: Clock) -> list[dict[str, Any]]:
    histograms = []
    for tag, values in (agent.histograms(clock) if hasattr(agent, "histograms") else {}).items():
        values = np.asarray(values, float).ravel()
        if len(values := values[np.isfinite(values)]):
            counts, edges = (each.tolist() for each in np.histogram(values, BINS))
            histograms.append(
                {"tag": str(tag), **clock._asdict(), "counts": counts, "edges": edges}
            )
    return histograms


class Training:
    def __init__(
        self,
        setup: Setup,
        seed: int,
        watch: Callable[[Task, Env, Agent, loop.Track], Env] | None = None,
    ) -> None:
        config, self.findings = setup.config, setup.findings
        self.task = task = build_task(setup, seed)
        self.rng, eval_rng = (np.random.default_rng([i, seed]) for i in (1, 2))
        self.env, self.agent = task.env, build_agent(setup, task.spec, self.rng)
        limit = task.max_steps if config["time_limit"] else NEVER
        if isinstance(task, UserTask):
            task.boundary.limit(limit)
        copies = getattr(self.agent, "task_copies", 1)
        others = [task.spawn(np.random.default_rng([5, seed, i])) for i in range(1, copies)]
        self.track = loop.start(task.spec, limit, getattr(self.env, "game", None), copies)
        env = watch(task, self.env, self.agent, self.track) if watch else self.env
        self.drive = loop.driver([env, *others], self.agent, self.track)
        self.evaluate = Evaluator(task, self.agent, eval_rng, config["eval"]["episodes"])
        self.slice = max(1, int(SLICE_SECONDS / step_seconds(env, self.agent, config["agent"])))
        self.paced = not (compilable(env) and compilable(self.agent)) and not watch
        if watch or self.paced:
            self.slice = 1 if watch else min(self.slice, PYTHON_SLICE)

        self.facts: dict[str, Any] = {"max_steps": task.horizon, "threshold": task.threshold}
        if not setup.findings.repeatable:
            self.facts["repeatable"] = False
        if bounds := isinstance(task, BuiltInTask) and getattr(self.env, "returns", None):
            self.facts |= dict(zip(("lowest_return", "highest_return"), bounds(task.horizon)))
        self.exact = None
        if task.mdp:
            from rl.exact.metrics import truth

            known = truth(task.mdp, task.spec.gamma, task.horizon)
            self.exact, self.exact_period = known.meter(self.agent), known.period
            self.facts |= known.facts
        self.gain = Gain()
        self.histograms: list[dict[str, Any]] = []  # that the caller has not collected yet

        self.steps, self.episodes = config["steps"] or NEVER, config["episodes"] or NEVER
        self.by_step = config["steps"] is not None
        default = math.ceil((config["steps"] or config["episodes"]) / POINTS)
        self.log_every = config["log"]["every"] or default
        self.eval_every = config["eval"]["every"] or default
        self.pace = Pace()
        self.due = 0  # the next point, in units of the budget
        self.step = self.episode = 0
        self.done = False

    @property
    def progress(self) -> float:
        return max(self.step / self.steps, self.episode / self.episodes)

    @property
    def is_full(self) -> bool:
        """Whether `take_episodes` must be called before the run can go on."""
        return self.track.counts[loop.FILLED] == len(self.track.ended)

    def take_episodes(self) -> bytes:
        """The episodes that ended since the last call, as `EPISODE` records."""
        ended = self.track.ended[: self.track.counts[loop.FILLED]].tobytes()
        self.track.counts[loop.FILLED] = 0
        return ended

    def advance(self, poll: Callable[[], None]) -> Point | None:
        """Train for one slice; at a log point, measure. `poll` may raise to stop an evaluation."""
        until, began = min(self.step + self.slice, self.steps), jit.clock()
        try:
            if self.by_step:
                self.drive(min(until, self.due), self.episodes)
            else:
                self.drive(until, min(self.due, self.episodes))
        finally:
            self.step, self.episode, _ = self.track.counts.tolist()
        self.pace.add(self.step, seconds := jit.clock() - began)
        if self.paced and self.step == until:  # no result depends on where slices end
            slow = seconds > SLICE_SECONDS
            self.slice = max(1, self.slice // 2) if slow else min(2 * self.slice, LONGEST_SLICE)
        last = self.step == self.steps or self.episode == self.episodes
        now = self.step if self.by_step else self.episode
        if now < self.due and not last:
            return None

        point: Point = {"step": self.step, "episode": self.episode}
        if last or now % self.eval_every == 0:
            played = self.evaluate(self.step, self.slice, poll)
            point |= self._means("eval", played)
            point["eval/truncated"] = played.truncated / played.episodes
            if self.exact and (reason := self.task.why_inexact()):
                self.exact, self.facts["inexact"] = None, reason
            if self.exact and (last or self._exact_is_due(now // self.eval_every)):
                with nullcontext() if self.evaluate.contained else chance.aside(self.step):
                    point |= self.exact()
            if last or now == 0:
                self.gain.note(played, point.get("exact/regret"))
        if last or now % self.log_every == 0:
            point |= self._training_scalars()
        self.due = now + min(
            self.log_every - now % self.log_every, self.eval_every - now % self.eval_every
        )
        self.done = last
        return point

    def _exact_is_due(self, evaluations: int) -> bool:
        # An untrained table is all ties, which is the slowest case on a large task.
        return self.exact_period == 1 or (evaluations + 1) % self.exact_period == 0

    def _means(self, kind: str, totals: loop.Totals) -> Point:
        n = totals.episodes
        point = {f"{kind}/return": totals.score / n, f"{kind}/length": totals.length / n}
        if self.findings.rewards_differ or not math.isclose(totals.earned, totals.score):
            point[f"{kind}/agent_return"] = totals.earned / n
        return point

    def _training_scalars(self) -> Point:
        totals = loop.Totals(*self.track.totals.tolist())
        self.track.totals.fill(0)
        point = self._means("train", totals) if totals.episodes else {}
        point |= agent_scalars(self.agent, clock := Clock(self.step, self.episode))
        self.histograms += agent_histograms(self.agent, clock)
        if not math.isfinite(point.get("train/loss", 0) + totals.earned):
            raise FloatingPointError("the loss or the return is no longer finite")
        return point

    def state_dict(self) -> dict[str, Any]:
        parts = {name: snapshot(getattr(self, name)) for name in ("task", "agent", "rng", "track")}
        own = {name: getattr(self, name) for name in ("due", "gain", "pace")}
        return {"parts": parts, "own": own, "global": chance.get_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, inner in state["parts"].items():
            restore(getattr(self, name), inner)
        vars(self).update(state["own"])
        self.step, self.episode, _ = self.track.counts.tolist()
        chance.set_state(state["global"])
