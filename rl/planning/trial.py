"""A short trial of a user's task, before the sweep. It checks what runs would otherwise assume.

Observations must fit their space, two builds from one seed should play alike, and playing a copy
must leave the original alone. The trial also measures ranges, rewards and episode lengths.
"""

import re
from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rl import chance, loop
from rl.build import GYM, Setup, build_agent, build_task
from rl.core import NEVER, Spec, Transition
from rl.envs.boundary import Boundary
from rl.envs.findings import Findings
from rl.envs.task import Task
from rl.planning import ranges, sharing
from rl.planning.play import SEED, STEPS, Play, on_trial
from rl.planning.repeats import EPISODE_STEPS, EPISODES, repeatability

_LIMIT_NAMES = re.compile(r"_?max_(episode_)?steps")
_LIKE_LIMITS = re.compile(r"max.*(steps?|length|len|time|t)$|horizon|time_limit|episode_len")


class Trial(NamedTuple):
    findings: Findings
    steps: list[Transition]
    ends: bool  # whether an episode was seen to end with no time limit to end it


def try_out(setup: Setup, needs_end: bool = False) -> Trial:
    findings = repeatability(setup)
    with closing(on_trial(setup, findings)) as task, chance.aside(SEED):
        default = 10_000 if setup.config["env"]["_target_"] == GYM and not task.spec.sizes else 1000
        play = Play(task)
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
        with closing(on_trial(setup, findings, seed)) as task, chance.aside(seed):
            seen = ranges.observed(declared, Play(task).take(100))
        if ((seen < low) | (seen > high)).mean(axis=0).max() > 0.1:
            return True
    return False


def for_seed(setup: Setup, seed: int) -> Setup:
    if not setup.findings.ranges_by_seed:
        return setup
    bare = structs.replace(setup.findings, ranges=())
    with closing(on_trial(setup, bare, seed)) as task, chance.aside(seed):
        own = ranges.measure(task.spec, Play(task).explore())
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


def _own_limit(play: Play, stated: list[int]) -> int | None:
    seen = Counter(play.cut)[play.longest]
    if seen > 1 or (seen and play.longest > STEPS / 2):
        return play.longest
    return min((limit for limit in stated if limit >= play.longest), default=None)
