"""Each arm's mean and interval as TensorBoard events, since TensorBoard cannot average seeds."""

import pandas as pd

from rl.analysis import curves, stats
from rl.analysis.load import budget_axis, read_log
from rl.reporting.folder import Folder
from rl.store import events


def write(runs: pd.DataFrame, folder: Folder) -> None:
    for (task, arm), some in runs.groupby(["task", "arm"], sort=False):
        axis, when = budget_axis(some), some.time.max()
        data = events.header(when)
        tags = {tag for path in some.path for tag in read_log(path)} - {"step", "episode"}
        for tag in sorted(tags):
            x, values = curves.logged(some, tag, axis)
            if len(x):
                names = [tag, f"{tag}/ci_low", f"{tag}/ci_high"][: 3 if len(values) > 1 else 1]
                rows = zip(x.astype(int).tolist(), *(y.tolist() for y in stats.band(values, "t")))
                points = [dict(zip([axis, *names], row)) for row in rows]
                data += events.encode(points, [when] * len(points), axis)
        name = folder.name("tensorboard", f"{task}_{arm}")
        folder.claim(f"tensorboard/{name}/{events.file_name()}").write_bytes(data)
