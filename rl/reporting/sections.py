"""The detailed tables as a reader sees them: rounded, and narrow enough for a page."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from rl.analysis.stats import ENOUGH_SEEDS, MOST_SEEDS
from rl.reporting.markup import interval, number
from rl.reporting.names import Names

LEADING = ["final_regret", "final_return", "mean_return", "late_train_return"]
PER_TABLE = 3  # metrics, so that a table fits a page
MEANS = (
    "Means over runs. With ten or more seeds, [a, b] is the 95% confidence interval, clipped to "
    "the range of the seeds' scores. With fewer seeds, (a to b) is that range."
)


def intervals(table: pd.DataFrame, column: str, by: str | None = None) -> list[str]:
    """Rows with the same `by` share their digits."""
    widths = (table.ci_high - table.ci_low).where(lambda width: width > 0)
    if by is not None:
        widths = widths.groupby(table.get(by, widths * 0)).transform("median")
    return list(map(interval, table[column], table.ci_low, table.ci_high, widths))


def means(summary: pd.DataFrame) -> pd.Series:
    """An interval from a few seeds is often wider than is possible, so they get their range."""
    few = summary.n < ENOUGH_SEEDS
    low = summary.least.where(few, np.maximum(summary.ci_low, summary.least))
    high = summary.most.where(few, np.minimum(summary.ci_high, summary.most))
    widths = (high - low).where(high > low).groupby(summary.metric).transform("median")
    forms = np.where(few, "{} ({} to {})", "{} [{}, {}]")
    texts = map(interval, summary["mean"], low, high, widths, forms)
    never = (
        f"; {n} of {runs} runs never solved it" * bool(n)
        for n, runs in zip(summary.n_unsolved, summary.n)
    )
    return pd.Series(list(map(str.__add__, texts, never)), summary.index, object)


def _differences(tests: pd.DataFrame, by: str | None) -> list[str]:
    enough = np.minimum(tests.n_a, tests.n_b) >= ENOUGH_SEEDS
    ends = {end: tests[end].astype(float).where(enough) for end in ("ci_low", "ci_high")}
    return intervals(
        tests.assign(difference=tests.difference.astype(float), **ends), "difference", by
    )


def _p(values: pd.Series) -> list[str]:
    return [f"{p:.2g}" for p in values]


def _count(row: pd.Series) -> str:
    lost = ("diverged", row.n_diverged), ("unscored", row.n_missing)
    return f"{row.n}" + "".join(f" + {n} {what}" for what, n in lost if n)


def summary_tables(summary: pd.DataFrame, shown: list[str], names: Names) -> Iterator[pd.DataFrame]:
    """Of one task, with its `cell` texts. A mean over fewer runs than its row's n says so."""
    rows = {(row.arm, row.metric): row for row in summary.itertuples()}
    for i in range(0, len(shown), PER_TABLE):
        metrics, lines = shown[i : i + PER_TABLE], []
        for arm in summary.arm.unique():
            found = [rows.get((arm, metric)) for metric in metrics]
            most = max(filter(None, found), key=lambda row: row.n, default=None)
            cells = (
                x.cell + f"; n = {x.n}" * (0 < x.n < most.n) if x and most else "n/a" for x in found
            )
            lines.append([names.arm(arm), _count(most) if most else "0", *cells])
        yield pd.DataFrame(lines, columns=["Arm", "n", *map(names.metric, metrics)])


def metric_tables(summary: pd.DataFrame, names: Names) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each metric alone, narrow enough for a paper's column."""
    for metric, rows in summary.groupby("metric", sort=False):
        totals = rows.n + rows.n_diverged + rows.n_missing
        counts = [f"{n}" + f" of {total}" * (n < total) for n, total in zip(rows.n, totals)]
        columns = {"Arm": list(map(names.arm, rows.arm)), "n": counts}
        yield str(metric), pd.DataFrame(columns | {names.metric(str(metric)): list(rows.cell)})


def comparison_tables(
    comparisons: pd.DataFrame, metrics: Collection[str], names: Names
) -> Iterator[tuple[str, pd.DataFrame]]:
    for metric in metrics:
        if (rows := comparisons[comparisons.metric == metric]).empty:
            continue
        needs = [
            ""
            if row.p_holm < 0.05
            or row.verdict.startswith(("all ", "not compared"))
            or min(row.n_a, row.n_b) < 2
            else number(row.seeds_needed).replace("n/a", f"over {MOST_SEEDS:,}")
            for row in rows.itertuples()
        ]
        table = {
            "a": list(map(names.arm, rows.arm_a)),
            "b": list(map(names.arm, rows.arm_b)),
            "a - b": _differences(rows, "metric"),
            "p (Holm)": _p(rows.p_holm),
            "Seeds needed": needs,
            "Verdict": list(rows.verdict),
        }
        yield metric, pd.DataFrame(table)


def claims_table(claims: pd.DataFrame, names: Names) -> pd.DataFrame:
    table = {
        "Claim": claims.claim,
        "Task": claims.env.map(names.task),
        "Metric": claims.metric.map(names.metric),
        "Expected": claims.higher.map(names.arm) + " > " + claims.lower.map(names.arm),
        "Difference": _differences(claims, None),
        "p (Holm)": _p(claims.p_holm),
        "Verdict": (claims.verdict + "; " + claims.note).str.removesuffix("; "),
    }
    return pd.DataFrame(table)


def effects_table(effects: pd.DataFrame, names: Names, enough: bool) -> pd.DataFrame:
    effects = effects if enough else effects.assign(ci_low=np.nan, ci_high=np.nan)
    cells = effects.assign(cell=intervals(effects, "estimate", "metric"))
    wide = cells.pivot(index="metric", columns="effect", values="cell")
    wide = wide.loc[effects.metric.unique(), effects.effect.unique()].rename_axis(columns=None)
    return wide.rename(index=names.metric).rename_axis("Metric").reset_index()


def with_interval(table: pd.DataFrame, column: str, names: Names) -> pd.DataFrame:
    arms = {key: table[key].map(names.arm) for key in table if key.startswith("arm")}
    table = table.assign(**arms, **{column: intervals(table, column, "")})
    titles = {"arm_a": "a", "arm_b": "b", "iqm": "IQM"}
    table = table.drop(columns=["ci_low", "ci_high"])
    return table.rename(
        columns=lambda name: titles.get(name, name if name == "n" else name.title())
    )
