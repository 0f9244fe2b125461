"""The time that a sweep has left, from how long each kind of run has really taken.

An arm's guessed time can be wrong by a factor of 100, but by much the same factor for all the arms
of one agent on one task.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rl.planning.arm import Arm, Batch


class Outlook(NamedTuple):
    share: float  # of the work that is done
    left: float  # seconds
    is_sure: bool  # if not, some kind of run has not been timed yet, and is left out


@dataclass
class _Kind:
    """All in guessed seconds, but for `taken`."""

    total: float = 0.0
    ended: float = 0.0
    timed: float = 0.0
    taken: float = 0.0  # by the work that was timed


class Forecast:
    def __init__(self, work: Sequence[Batch], workers: int) -> None:
        self.kinds: dict[Any, _Kind] = defaultdict(_Kind)
        for arm, seeds in work:
            self.kinds[arm.kind].total += arm.seconds * len(seeds)
        self.workers = workers
        self.under_way: dict[Any, tuple[Arm, float, float]] = {}

    def advance(self, worker: Any, arm: Arm, share: float, seconds: float) -> None:
        """`seconds` count from the start of this attempt at the run, which may have resumed."""
        if worker in self.under_way:
            self._time(worker, arm, share, seconds)
        self.under_way[worker] = arm, share, seconds

    def end(self, worker: Any, arm: Arm, seconds: float | None) -> None:
        """Without `seconds` if it ended early."""
        if seconds is not None:
            self._time(worker, arm, 1.0, seconds)
        self.under_way.pop(worker, None)
        self.kinds[arm.kind].ended += arm.seconds

    def _time(self, worker: Any, arm: Arm, share: float, seconds: float) -> None:
        _, share_before, seconds_before = self.under_way.get(worker, (arm, 0.0, 0.0))
        self.kinds[arm.kind].timed += arm.seconds * (share - share_before)
        self.kinds[arm.kind].taken += seconds - seconds_before

    def now(self) -> Outlook:
        factors = {key: x.taken / x.timed for key, x in self.kinds.items() if x.timed > 0}
        done = {key: kind.ended for key, kind in self.kinds.items()}
        longest = 0.0  # a single run cannot be shared between workers
        for arm, share, _ in self.under_way.values():
            done[arm.kind] += arm.seconds * share
            longest = max(longest, arm.seconds * (1 - share) * factors.get(arm.kind, 0))
        to_do = {key: max(x.total - done[key], 0) for key, x in self.kinds.items()}
        left = sum(to_do[key] * factor for key, factor in factors.items())
        spent, total = (
            sum(work[key] * factors.get(key, 1) for key in self.kinds)
            for work in (done, {key: kind.total for key, kind in self.kinds.items()})
        )
        is_sure = all(key in factors or to_do[key] < 1e-9 for key in self.kinds)
        return Outlook(spent / (total or 1), max(left / self.workers, longest), is_sure)
