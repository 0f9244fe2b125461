"""Whether two builds of a task from one seed play alike, and a copy leaves its original alone."""

import time
from contextlib import closing
from pathlib import PurePath
from typing import Any

import numpy as np
from msgspec import structs

from rl import chance
from rl.build import Setup
from rl.envs import instance
from rl.envs.boundary import Boundary
from rl.envs.findings import Findings
from rl.errors import InputError
from rl.planning.play import SEED, Play, on_trial

EPISODES, EPISODE_STEPS = 4, 25  # of the play that two builds must repeat


def repeatability(setup: Setup) -> Findings:
    findings = Findings()
    with closing(on_trial(setup, findings)) as a, closing(on_trial(setup, findings)) as b:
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
        with closing(on_trial(setup, findings)) as task, chance.aside(SEED):
            task.start_game()
            states.append(instance.generator_states(task.source.layers))
    return states[0] == states[1]


def _repeats(setup: Setup, findings: Findings, disturbed: bool = False) -> bool:
    with closing(on_trial(setup, findings)) as task:
        first = _trace(task)
    with closing(on_trial(setup, findings)) as task:
        return first == _trace(task, disturbed)


def _trace(task: Boundary, disturbed: bool = False) -> list[bytes]:
    with chance.aside(SEED):
        play, steps = Play(task), []
        for episode in range(EPISODES):
            steps += play.take(EPISODE_STEPS // 2)
            if disturbed and episode == 1:
                with chance.aside(1), task.copy(np.random.default_rng(1)) as twin:
                    Play(twin).take(3)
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
