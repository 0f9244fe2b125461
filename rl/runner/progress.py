"""One progress display for a whole sweep: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Self

from rl.planning.arm import Arm

LINE_SECONDS = 10


class Progress:
    def __init__(self, work: Sequence[tuple[Arm, list[int]]], visible: bool = True) -> None:
        self.runs = sum(len(seeds) for _, seeds in work)
        self.total = sum(arm.seconds * len(seeds) for arm, seeds in work)
        self.done = 0.0
        self.under_way: dict[Any, float] = {}
        self.statuses: Counter[str] = Counter()
        self.shown = time.monotonic()
        self.first: tuple[float, float] | None = None  # so that start-up does not count as pace
        self.bar: Any = None
        self.visible = visible
        if visible and sys.stderr.isatty():
            from rich import console, progress

            columns = progress.BarColumn(), progress.TextColumn("{task.description}")
            terminal = console.Console(stderr=True)
            self.bar = progress.Progress(*columns, console=terminal, transient=True)
            self.task = self.bar.add_task("starting (a first use compiles)", total=1)

    def __enter__(self) -> Self:
        if self.bar:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()

    def partial(self, worker: Any, arm: Arm, share: float) -> None:
        self.under_way[worker] = arm.seconds * share
        self.refresh()

    def ended(self, worker: Any, arm: Arm, status: str) -> None:
        self.under_way.pop(worker, None)
        self.done += arm.seconds
        self.statuses[status] += 1
        self.refresh()

    def refresh(self) -> None:
        now, share = time.monotonic(), (self.done + sum(self.under_way.values())) / self.total
        if share == 0 or not self.visible:
            return
        self.first = then, before = self.first or (now, share)
        if now - self.shown < (0.1 if self.bar else LINE_SECONDS):
            return
        self.shown = now
        parts = [f"{self.statuses.total()}/{self.runs} runs", f"{share:.0%}"]
        parts += [f"{n} {status}" for status, n in self.statuses.items() if status != "finished"]
        if share > before:
            left = (now - then) * (1 - share) / (share - before)
            parts.append(f"{timedelta(seconds=round(left))} left")
        if self.bar:
            self.bar.update(self.task, completed=share, description=", ".join(parts))
        else:
            print(", ".join(parts), file=sys.stderr, flush=True)
