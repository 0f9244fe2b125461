"""The tables as a reader sees them: rounded, and narrow enough for a page."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rl.reporting.markup import interval, number, title

Shown = tuple[
    str, pd.DataFrame, str
]  # a LaTeX file's name if it gets one, the table and its caption
LEADING = ["final_regret", "final_return", "mean_return", "late_train_return"]
PER_TABLE = 3  # metrics, so that a table fits a page


def intervals(table: pd.DataFrame, column: str) -> list[str]:
    """Rows of one metric share their digits."""
    widths = (table.ci_high - table.ci_low).where(lambda width: width > 0)
    if "claim" not in table:
        widths = widths.groupby(table.get("metric", widths * 0)).transform("median")
    return list(map(interval, table[column], table.ci_low, table.ci_high, widths))


def _p(values: pd.Series) -> list[str]:
    return [f"{p:.2g}" for p in values]


def summary_tables(summary: pd.DataFrame) -> Iterator[Shown]:
    """Of one task."""
    wide = summary.assign(cell=_means(summary)).pivot(index="arm", columns="metric", values="cell")
    finals = summary[summary.metric == "final_return"].set_index("arm")
    wide = wide.reindex(finals.index)[list(summary.metric.unique())].fillna("n/a")
    counts = [
        f"{row.n}"
        + (f" + {row.n_diverged} diverged" if row.n_diverged else "")
        + (f" + {row.n_missing} unscored" if row.n_missing else "")
        for row in finals.itertuples()
    ]
    for part, i in enumerate(range(0, wide.shape[1], PER_TABLE), 1):
        table = wide.iloc[:, i : i + PER_TABLE].reset_index().rename(columns=title)
        table.insert(1, "n", counts)
        caption = "Means over runs, with 95% intervals. No interval: one run, or all the same."
        yield ("summary", table, caption) if part == 1 else ("", table, "")
    notes = pd.DataFrame({"IQM": finals.iqm.map(number), "note": finals.note}).reset_index()
    yield "", notes.rename(columns={"arm": "Arm", "note": "Note"}), "The final return's IQM."


def metric_tables(summary: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each metric alone, narrow enough for a paper's column."""
    for metric, rows in summary.groupby("metric", sort=False):
        counts = [
            f"{r.n} of {r.n + r.n_diverged + r.n_missing}" if r.n_diverged + r.n_missing else r.n
            for r in rows.itertuples()
        ]
        yield metric, pd.DataFrame({"Arm": rows.arm, "n": counts, title(metric): _means(rows)})


def _means(summary: pd.DataFrame) -> list[str]:
    texts = zip(intervals(summary, "mean"), summary.n_unsolved)
    return [text + (f" ({never} never)" if never else "") for text, never in texts]


def comparison_tables(comparisons: pd.DataFrame, metrics: Sequence[str]) -> Iterator[Shown]:
    for metric in metrics:
        rows = comparisons[comparisons.metric == metric]
        table = {
            "a": rows.arm_a,
            "b": rows.arm_b,
            "a - b": intervals(rows, "difference"),
            "p (Holm)": _p(rows.p_holm),
            "Seeds": rows.seeds_needed.map(number),
            "Verdict": rows.verdict,
        }
        caption = f"{title(metric)}. Seeds: how many an arm needs for 80% power."
        yield f"compare_{metric}", pd.DataFrame(table), caption


def claims_table(claims: pd.DataFrame) -> Shown:
    table = claims[["claim", "env", "metric"]].assign(
        **{
            "expected": claims.higher + " > " + claims.lower,
            "difference": intervals(claims, "difference"),
            "p (Holm)": _p(claims.p_holm),
            "verdict": (claims.verdict + "; " + claims.note).str.removesuffix("; "),
        }
    )
    return "claims", table, "Stated beforehand. Holm's correction covers all of these tests."


def effects_table(effects: pd.DataFrame) -> Shown:
    cells = effects.assign(cell=intervals(effects, "estimate"))
    wide = cells.pivot(index="metric", columns="effect", values="cell")
    wide = wide.loc[effects.metric.unique(), effects.effect.unique()].rename_axis(columns=None)
    caption = "Main effects (on less off) and their interaction, with uncorrected 95% intervals."
    return "effects", wide.reset_index(), caption


def with_interval(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.assign(**{column: intervals(table, column)}).drop(columns=["ci_low", "ci_high"])
