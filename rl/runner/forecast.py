"""The time that a sweep has left, from how long its runs have really taken.

An arm's guessed time can be wrong by a factor of 100. Until the arm has been timed, it takes the
factor that was found for its kind, the same agent on the same task.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rl.planning.arm import Arm, Batch


class Outlook(NamedTuple):
    share: float  # of the work that is done
    left: float  # seconds
    is_sure: bool  # if not, some kind of run has not been timed yet, and is left out


@dataclass
class _Timing:
    guessed: float = 0.0
    taken: float = 0.0


class Forecast:
    def __init__(self, work: Sequence[Batch], workers: int) -> None:
        self.work, self.workers = work, workers
        self.ended: Counter[int] = Counter()  # runs, by the arm's id
        self.timings: dict[Any, _Timing] = defaultdict(_Timing)  # by the arm's id, and by kind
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
        self.ended[id(arm)] += 1

    def _time(self, worker: Any, arm: Arm, share: float, seconds: float) -> None:
        _, share_before, seconds_before = self.under_way.get(worker, (arm, 0.0, 0.0))
        for key in (id(arm), arm.kind) if share > share_before else ():
            self.timings[key].guessed += arm.seconds * (share - share_before)
            self.timings[key].taken += seconds - seconds_before

    def _run_seconds(self, arm: Arm) -> float | None:
        timing = self.timings.get(id(arm)) or self.timings.get(arm.kind)
        return arm.seconds * timing.taken / timing.guessed if timing else None

    def now(self) -> Outlook:
        begun: dict[int, float] = defaultdict(float)
        longest = 0.0  # a single run cannot be shared between workers
        for arm, share, _ in self.under_way.values():
            begun[id(arm)] += share
            longest = max(longest, (1 - share) * (self._run_seconds(arm) or 0))
        spent = left = unknown = 0.0
        for arm, seeds in self.work:
            done, seconds = self.ended[id(arm)] + begun[id(arm)], self._run_seconds(arm)
            spent += done * (seconds or arm.seconds)
            left += (len(seeds) - done) * (seconds or 0)
            unknown += (len(seeds) - done) * arm.seconds * (seconds is None)
        total = spent + left + unknown
        return Outlook(spent / (total or 1), max(left / self.workers, longest), unknown == 0)
