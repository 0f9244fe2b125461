"""The tables as a reader sees them: rounded, and narrow enough for a page."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rl.analysis.markup import interval, number

Shown = tuple[str, pd.DataFrame, str]  # a file's name, the table and its caption
LEADING = ["final_regret", "final_return", "mean_return", "late_train_return"]
PER_TABLE = 3  # metrics, so that a table fits a page


def intervals(table: pd.DataFrame, column: str) -> list[str]:
    return list(map(interval, table[column], table.ci_low, table.ci_high))


def _p(values: pd.Series) -> list[str]:
    return [f"{p:.2g}" for p in values]


def summary_tables(summary: pd.DataFrame) -> Iterator[Shown]:
    """Of one task."""
    cells = [
        text + (f" ({never} never)" if never else "")
        for text, never in zip(intervals(summary, "mean"), summary.n_unsolved)
    ]
    wide = summary.assign(cell=cells).pivot(index="arm", columns="metric", values="cell")
    finals = summary[summary.metric == "final_return"].set_index("arm")
    wide = wide.reindex(finals.index)[list(summary.metric.unique())].fillna("n/a")
    counts = [
        f"{row.n}"
        + (f" + {row.n_diverged} diverged" if row.n_diverged else "")
        + (f" + {row.n_missing} unscored" if row.n_missing else "")
        for row in finals.itertuples()
    ]
    for part, i in enumerate(range(0, wide.shape[1], PER_TABLE), 1):
        table = wide.iloc[:, i : i + PER_TABLE].rename_axis(columns=None).reset_index()
        table.insert(1, "n", counts)
        caption = "Means over runs, with 95% intervals. No interval: one run, or all the same."
        yield ("summary", table, caption) if part == 1 else (f"summary_{part}", table, "")
    notes = pd.DataFrame({"IQM": finals.iqm.map(number), "note": finals.note}).reset_index()
    yield "iqm", notes, "The interquartile mean of the final return."


def comparison_tables(comparisons: pd.DataFrame, metrics: Sequence[str]) -> Iterator[Shown]:
    for metric in metrics:
        rows = comparisons[comparisons.metric == metric]
        table = {
            "a": rows.arm_a,
            "b": rows.arm_b,
            "a - b": intervals(rows, "difference"),
            "p (Holm)": _p(rows.p_holm),
            "seeds": rows.seeds_needed.map(number),
            "verdict": rows.verdict,
        }
        caption = f"Differences in {metric}; seeds is how many an arm would need for 80% power."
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
