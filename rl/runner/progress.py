"""One progress display for a whole sweep: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Self

from rl.planning.arm import Arm, Batch
from rl.runner.forecast import Forecast

LINE_SECONDS = 10


class Progress:
    def __init__(self, work: Sequence[Batch], workers: int, visible: bool = True) -> None:
        self.runs = sum(len(seeds) for _, seeds in work)
        self.forecast = Forecast(work, workers)
        self.statuses: Counter[str] = Counter()
        self.shown = time.monotonic()
        self.bar: Any = None
        self.visible = visible
        if visible and sys.stderr.isatty():
            from rich import console, progress

            text = progress.TextColumn("{task.description}")
            columns = progress.SpinnerColumn(), progress.BarColumn(), text
            terminal = console.Console(stderr=True)
            self.bar = progress.Progress(*columns, console=terminal, transient=True)
            self.task = self.bar.add_task("starting", total=1)

    def __enter__(self) -> Self:
        if self.bar:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()

    def partial(self, worker: Any, arm: Arm, share: float, seconds: float) -> None:
        self.forecast.advance(worker, arm, share, seconds)
        self.refresh()

    def ended(self, worker: Any, arm: Arm, status: str, seconds: float = 0.0) -> None:
        self.forecast.end(worker, arm, seconds if status == "finished" else None)
        self.statuses[status] += 1
        self.refresh()

    def refresh(self) -> None:
        now = time.monotonic()
        if not self.visible or now - self.shown < (0.1 if self.bar else LINE_SECONDS):
            return
        share, left, is_sure = self.forecast.now()
        if share == 0:
            return
        self.shown = now
        parts = [f"{self.statuses.total()}/{self.runs} runs", f"{share:.0%} of the work"]
        parts += [f"{n} {status}" for status, n in self.statuses.items() if status != "finished"]
        if left >= 1:
            parts.append(
                f"{'about' if is_sure else 'at least'} {timedelta(seconds=round(left))} left"
            )
        if self.bar:
            self.bar.update(self.task, completed=share, description=", ".join(parts))
        else:
            print(", ".join(parts), file=sys.stderr, flush=True)
