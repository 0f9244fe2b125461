"""TensorBoard's own reader on every scalar of some runs. Prints the seconds a run."""

import sys
import time
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

paths = sorted(Path(sys.argv[1]).rglob("*tfevents*"))[:200]
started = time.perf_counter()
for path in paths:
    events = EventAccumulator(str(path)).Reload()
    assert all(events.Scalars(tag) for tag in events.Tags()["scalars"])
print((time.perf_counter() - started) / len(paths))
