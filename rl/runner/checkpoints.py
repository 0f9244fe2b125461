"""When a run saves its state: at the interval that was asked for, unless that costs too much."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rl.state import Unsaveable, n_bytes, snapshot
from rl.store.writer import RunWriter
from rl.training.run import Training

SHARE = 0.03  # of a run's time, which leaves room below 5% for a disk that is slower next time
SMALL = 2**23  # bytes, below which the interval holds whatever it costs


class Checkpoints:
    def __init__(
        self, training: Training, writer: RunWriter, more: Callable[[], dict[str, Any]]
    ) -> None:
        self.training, self.writer, self.more = training, writer, more
        self.last, self.wait = time.monotonic(), 0.0
        self.seconds_per_byte = 1e-8  # a slow disk's, until this one has been timed

    def is_due(self, interval: float) -> bool:
        elapsed = time.monotonic() - self.last
        if elapsed < max(interval, self.wait):
            return False
        size = 0
        with suppress(Unsaveable):
            size = n_bytes(snapshot(self.training.agent))
        needed = size * self.seconds_per_byte / SHARE if size > SMALL else 0.0
        self.wait = 1.1 * needed  # a buffer that is filling will have grown by then
        return elapsed >= needed

    def write(self) -> None:
        began, training = time.monotonic(), self.training
        self.writer.add_episodes(training.take_episodes())
        try:
            size = self.writer.checkpoint(training.state_dict() | self.more())
        except Unsaveable:  # the run will start again, and so reach the same result
            self.writer.announce()
            size = 0
        self.last, self.wait = time.monotonic(), 0.0
        if size > SMALL:
            self.seconds_per_byte = (self.last - began) / size
            self.wait = (self.last - began) / SHARE
