"""The Python twins of `tdlab runs ls` and `diff`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rl.analysis.metrics import CURVE_METRICS, METRICS, measure, of_evaluations
from rl.errors import unknown
from rl.store import difference, listing
from rl.store.catalog import Row
from rl.store.filters import listed


def list_runs(
    runs: str | Path = "runs",
    *filters: str,
    sort: str | None = None,
    top: int | None = None,
    seeds: bool = False,
) -> pd.DataFrame:
    """A row for each arm, or with `seeds` for each run. `top` counts within each task."""
    rows = listed(runs, filters)
    return pd.DataFrame(listing.lines(rows, seeds, order_by(sort, rows) if sort else None, top))


def order_by(name: str, rows: Sequence[Row]) -> listing.Order:
    if name in listing.ORDERS:
        return listing.ORDERS[name]
    metrics = (
        of_evaluations(x for row in rows for x in row["evaluations"]) | METRICS | CURVE_METRICS
    )
    if name not in metrics:
        raise unknown("metric", name, [*metrics, *listing.ORDERS])
    metric = metrics[name]

    def of_run(row: Row) -> float | None:
        axis = "step" if row["steps"] else "episode"
        found = measure(row["path"], {name: metric}, row.get("task.threshold"), axis)
        return found[name][0] if found else None

    return listing.Order(name, of_run, metric.loss)


def diff(a: str | Path, b: str | Path, runs: str | Path = "runs") -> pd.DataFrame:
    """The config, files, code and libraries that differ between two runs or arms.

    Each is a folder, or filters such as "study=cliff agent=sarsa".
    """
    return pd.DataFrame(
        difference.differences(str(a), str(b), str(runs)), columns=difference.COLUMNS
    )
