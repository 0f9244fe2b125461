"""A short trial of a user's task, before the sweep. It checks what runs would otherwise assume.

Observations must fit their space, two builds from one seed should play alike, and playing a copy
must leave the original alone. The trial also measures ranges, rewards and episode lengths.
"""

import re
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from rl import chance, loop
from rl.build import GYM, Setup, build_agent, build_task, source_builder
from rl.core import NEVER, Spec, Transition
from rl.envs import instance
from rl.envs.boundary import Boundary
from rl.envs.findings import Findings
from rl.envs.task import Task
from rl.errors import InputError
from rl.loop import GOES_ON, SCORE
from rl.planning import ranges, sharing

SEED = 0
STEPS, IMAGE_STEPS = 1000, 200  # of random play
EPISODES, EPISODE_STEPS = 4, 25  # of the play that two builds must repeat
PROBE_STEPS, PROBE_SECONDS = 20_000, 10  # of waiting for an episode to end by itself
_LIMIT_NAMES = re.compile(r"_?max_(episode_)?steps")
_LIKE_LIMITS = re.compile(r"max.*(steps?|length|len|time|t)$|horizon|time_limit|episode_len")


class Trial(NamedTuple):
    findings: Findings
    steps: list[Transition]
    ends: bool  # whether an episode was seen to end with no time limit to end it


def try_out(setup: Setup, needs_end: bool = False) -> Trial:
    findings = _repeatability(setup)
    with closing(_build(setup, findings)) as task, chance.aside(SEED):
        default = 10_000 if setup.config["env"]["_target_"] == GYM and not task.spec.sizes else 1000
        play = _Play(task)
        with sharing.refused(task.source.layers):
            steps = play.explore()
        stated, guessed = _limits(task)
        tabled = hasattr(task.source.core, "P")  # its limit then follows from the table
        if not (play.limit or stated or tabled) or (needs_end and not play.lengths):
            play.wait_for_end(NEVER if needs_end else default)
        own = _own_limit(play, stated)
        findings = structs.replace(
            findings,
            own_limit=own,
            cutoff=max(
                default,
                own or 0,
                *guessed,
                *(2 * n for n in play.lengths if n > default and not own),
            ),
            rewards_differ=play.rewards_differ,
            ranges=() if task.spec.sizes else ranges.measure(task.spec, steps),
        )
    if 0 < task.spec.width <= ranges.FEW and _other_seeds_stray(setup, findings, task.spec):
        findings = structs.replace(findings, ranges_by_seed=True)
    return Trial(findings, steps, bool(play.lengths or own))


def _other_seeds_stray(setup: Setup, findings: Findings, declared: Spec) -> bool:
    """Whether their tasks leave the ranges that stand in for missing bounds."""
    low, high = findings.fit(declared).bounds()
    for seed in () if np.array_equal((low, high), declared.bounds()) else (SEED + 1, SEED + 2):
        with closing(_build(setup, findings, seed)) as task, chance.aside(seed):
            seen = ranges.observed(declared, _Play(task).take(100))
        if ((seen < low) | (seen > high)).mean(axis=0).max() > 0.1:
            return True
    return False


def for_seed(setup: Setup, seed: int) -> Setup:
    if not setup.findings.ranges_by_seed:
        return setup
    bare = structs.replace(setup.findings, ranges=())
    with closing(_build(setup, bare, seed)) as task, chance.aside(seed):
        own = ranges.measure(task.spec, _Play(task).explore())
    return replace(setup, findings=structs.replace(bare, ranges=own))


def play_built_in(task: Task) -> list[Transition]:
    """The start of one episode, which shows a compiled task's usual reward."""
    env, steps = task.env, list[Transition]()
    obs = env.reset()
    while len(steps) < EPISODE_STEPS and not (steps and steps[-1].terminated):
        next_obs, reward, terminated, truncated = env.step(0)
        steps.append(Transition(obs, 0, reward, next_obs, terminated, truncated))
        obs = next_obs
    return steps


def check_obedience(setup: Setup) -> None:
    """An agent that ignores the task's mask soon takes an illegal action, which raises."""
    with closing(build_task(setup, SEED)) as task:
        agent = build_agent(setup, task.spec, np.random.default_rng(SEED))
        for actor in agent, loop.Greedy(agent, loop.Chooser(np.random.default_rng(SEED))):
            track = loop.start(task.spec, task.max_steps)
            loop.driver([task.env], actor, track)(EPISODES * EPISODE_STEPS, NEVER)


def _build(setup: Setup, findings: Findings, seed: int = SEED) -> Boundary:
    with chance.aside(seed):
        task = Boundary(source_builder(setup), seed, findings)
    task.on_trial = True
    return task


class _Play:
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


# Whether it repeats.


def _repeatability(setup: Setup) -> Findings:
    findings = Findings()
    with closing(_build(setup, findings)) as a, closing(_build(setup, findings)) as b:
        differing = instance.differing(a.source.layers, b.source.layers)
        values = instance.attributes(a.source.layers)
        if not (alike := _trace(a) == _trace(b, disturbed=True)):
            _check_copies(a)
    if not alike:
        each_episode = Findings(seed_each_episode=True)
        if _repeats(setup, findings):  # so the copy disturbed it, perhaps through a handle
            findings = Findings(handles=tuple(sorted(differing)))
            if not (differing and _repeats(setup, findings, disturbed=True)):
                raise InputError(
                    "two instances of it share their state, so evaluation would disturb training; "
                    "keep what changes on `self`, not in a global or on the class"
                )
            return findings
        if not _repeats(setup, each_episode, disturbed=True):
            return Findings(repeatable=False)
        findings = each_episode
    elif not _draws_alike(setup, findings):  # chance that this short play has not met
        each_episode = Findings(seed_each_episode=True)
        findings = each_episode if _draws_alike(setup, each_episode) else findings
    drawn = [key for key in differing if not _is_label(values[key])]
    return structs.replace(findings, repeatable=not drawn)


def _draws_alike(setup: Setup, findings: Findings) -> bool:
    """Whether a second episode starts with the same generators in two builds."""
    states = []
    for _ in range(2):
        with closing(_build(setup, findings)) as task, chance.aside(SEED):
            task.start_game()
            states.append(instance.generator_states(task.source.layers))
    return states[0] == states[1]


def _repeats(setup: Setup, findings: Findings, disturbed: bool = False) -> bool:
    with closing(_build(setup, findings)) as task:
        first = _trace(task)
    with closing(_build(setup, findings)) as task:
        return first == _trace(task, disturbed)


def _trace(task: Boundary, disturbed: bool = False) -> list[bytes]:
    with chance.aside(SEED):
        play, steps = _Play(task), []
        for episode in range(EPISODES):
            steps += play.take(EPISODE_STEPS // 2)
            if disturbed and episode == 1:
                with chance.aside(1), task.copy(np.random.default_rng(1)) as twin:
                    _Play(twin).take(3)
            steps += play.take(EPISODE_STEPS // 2)
            play.restart()
    return [np.asarray(value).tobytes() for t in steps for value in t]


def _check_copies(task: Boundary) -> None:
    """What cannot be copied is built again, which must give the same."""
    layers = task.source.layers
    if instance.save(layers).complete:
        return

    def from_seed(played: Boundary) -> list[bytes]:
        played.seeds = np.random.default_rng(SEED)
        with chance.aside(SEED):
            played.start_game(reseed=True)
        return _trace(played)

    def of_copy() -> list[bytes]:
        with task.copy(np.random.default_rng(SEED)) as twin:
            return from_seed(twin)

    if from_seed(task) == from_seed(task) and of_copy() != of_copy():
        raise InputError(
            "it differs from build to build and cannot be pickled, so evaluation would see another "
            "task; draw what is random in it from np.random or random, which are seeded"
        )


def _is_label(value: Any) -> bool:
    """A name, a path or a time, which differ between builds and make no other task."""
    clocks = time.time(), time.perf_counter(), time.monotonic()
    recent = isinstance(value, float) and any(0 <= now - value < 60 < value for now in clocks)
    return recent or isinstance(value, str | PurePath) or hasattr(value, "isoformat")


# How long its episodes may be.


def _limits(task: Boundary) -> tuple[list[int], list[int]]:
    """Limits that it seems to apply itself, and numbers that our own had better not undercut."""
    numbers = [
        (name.lower(), int(value))
        for layer in task.source.layers
        if layer is not task.source.game
        for name, value in {**vars(type(layer)), **getattr(layer, "__dict__", {})}.items()
        if isinstance(value, int | np.integer) and 1 < value <= 10**6
    ]
    stated = [value for name, value in numbers if _LIMIT_NAMES.fullmatch(name)]
    options = getattr(task.source.core.spec, "kwargs", {})
    if frames := options.get("max_num_frames_per_episode"):  # the Arcade Learning Environment's
        stated.append(frames // int(np.min(options.get("frameskip", 1))))
    return stated, [*stated, *(value for name, value in numbers if _LIKE_LIMITS.search(name))]


def _own_limit(play: _Play, stated: list[int]) -> int | None:
    seen = Counter(play.cut)[play.longest]
    if seen > 1 or (seen and play.longest > STEPS / 2):
        return play.longest
    return min((limit for limit in stated if limit >= play.longest), default=None)
