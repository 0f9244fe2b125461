"""What the trial found out about a user's task. Each run's record keeps it."""

from dataclasses import replace

import msgspec
import numpy as np

from rl.core import Spec


class Range(msgspec.Struct, frozen=True, array_like=True):
    count: int  # of neighbouring values in an observation that share it
    low: float
    high: float
    whole: bool


class Findings(msgspec.Struct, frozen=True, omit_defaults=True):
    repeatable: bool = True
    seed_each_episode: bool = False  # for a task whose reset(seed=None) takes new entropy
    handles: tuple[tuple[int, str], ...] = ()  # attributes that each build must have its own of
    own_limit: int | None = None  # the length at which the task truncates its episodes itself
    cutoff: int | None = None  # the limit that is applied if the task asks for none
    rewards_differ: bool = False  # whether wrappers pay the agent other than the game's score
    ranges: tuple[Range, ...] = ()
    ranges_by_seed: bool = False  # each seed's task has ranges of its own, which its run measures
    first_format: bool = False  # a run of 0.1.0, which had no trial

    def fit(self, spec: Spec) -> Spec:
        if not self.ranges:
            return spec
        counts, *columns = zip(*map(msgspec.structs.astuple, self.ranges))
        low, high, whole = (np.repeat(column, counts) for column in columns)
        measured = np.not_equal((low, high), spec.bounds()).any(axis=0)
        return replace(spec, low=low, high=high, whole=whole, measured=measured)
