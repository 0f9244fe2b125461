"""The first screen: what was found in plain words, and one table of arms by tasks."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rl.analysis.stats import ALPHA, ENOUGH_SEEDS, MOST_SEEDS
from rl.config.tree import spell
from rl.reporting import commands, latex
from rl.reporting.evidence import Evidence
from rl.reporting.markup import Block, Bold, digits_for, number
from rl.reporting.names import MEANINGS, listing, lower
from rl.store import extras
from rl.store.listing import duration

MAX_ROWS, MAX_SENTENCES = 16, 5
Cell = tuple[str, str, bool]  # a mean, its spread, and whether it is bold


def findings(found: Evidence, tuning_seeds: set[int]) -> Iterator[Block]:
    tasks = list(found.focus.task.unique())
    if found.experiment.claims:
        yield Block("list", list(_claims(found)))
        settled = (found.claims.verdict != "inconclusive").any()
    else:
        sentences = [_of_task(found, task) for task in tasks[:MAX_SENTENCES]]
        more = [f"The table has {len(tasks) - MAX_SENTENCES} more tasks."]
        yield Block("list", sentences + more * (len(tasks) > MAX_SENTENCES))
        tests = found.comparisons[found.comparisons.metric == found.headline]
        if not (settled := tests.found.astype(bool).any()):
            yield from _other_differences(found, len(tasks) > 1)
    yield from _unscored(found)
    if not settled and any((found.standing(task).rows.n > 0).sum() > 1 for task in tasks):
        yield from _more_seeds(found, tasks, tuning_seeds)


def _claims(found: Evidence) -> Iterator[str]:
    verbs = {
        "supported": "supported",
        "contradicted": "contradicted",
        "inconclusive": "not settled",
    }
    for text, rows in found.claims.groupby("claim", sort=False):
        places = (
            f"{verb} on {listing(map(found.names.task, some))}"
            for verdict, verb in verbs.items()
            if (some := list(rows.env[rows.verdict == verdict]))
        )
        slips = "".join(f" It names an {x}" for x in rows.note.unique() if x.startswith("unknown"))
        yield f"{str(text).rstrip('.')}: {'; '.join(places)}.{slips}"


def _of_task(found: Evidence, task: str) -> str:
    names, stands = found.names, found.standing(task)
    rows = stands.rows
    place, what = f"On {names.task(task)}", lower(names.metric(found.headline))
    if not (rows.n > 0).any():
        return f"{place}, no run has a score for {what}."
    tie = found.ties.get((task, "final_return"))
    alike = ""
    if found.ties.get((task, "final_regret")) == 0:
        alike = f"{place}, every run ends with an optimal policy. "
    elif tie is not None:
        alike = f"{place}, every run ends with a return of {number(tie)}. "
    if (task, found.headline) in found.ties:
        same = number(found.ties[task, found.headline])
        return alike.strip() or f"{place}, every run has the same {what}, {same}."
    start = alike or f"{place}, "
    means = {arm: x[0].rstrip("*") for arm, x in _column(found, task).items()}
    best, rest = rows.iloc[0], [*stands.ahead, *stands.behind, *stands.level]
    if rows.n_unsolved.sum() == rows.n.sum():
        return f"{start}no run reaches the threshold."
    if not rest:
        seeds = f"over {best.n} seeds" if best.n > 1 else "in one seed"
        return f"{start}{names.arm(best.arm)} scores {means[best.arm]} {seeds} ({what})."
    word = "best" if found.metrics[found.headline].direction else "highest"
    lead = f"{start}{names.arm(best.arm)} has the {word} {what}, {means[best.arm]}"
    equal = rows.arm[(rows["mean"] == best["mean"]) & (rows.n_diverged == best.n_diverged)]
    if len(equal) > 1:
        leaders = listing(map(names.arm, equal), 3)
        lead = f"{start}{leaders} share the {word} {what}, {means[best.arm]}"
        if not (stands.behind or stands.ahead):
            return f"{lead}. No difference is clear."
        if not stands.has_baseline:
            beaten = listing(map(names.arm, stands.behind), 3)
            return f"{lead}. The first is clearly ahead of {beaten}."
    elif len(rest) == 1 and (other := rows.iloc[1]).n:
        lead += f" against {means[other.arm]} for {names.arm(other.arm)}"
    ahead, behind, level = (listing(map(names.arm, x), 3) for x in stands[2:5])
    if stands.has_baseline or ahead:
        sides = (
            ("clearly ahead of", ahead),
            ("clearly behind", behind),
            ("not clearly different from", level),
        )
        told = "; ".join(f"{side} the baseline: {arms}" for side, arms in sides if arms)
        base = f"The baseline is {names.arm(stands.base)}"
        base += f", with {means[stands.base]}" * (len(rest) > 1)
        return f"{lead}. {base}. {told[0].upper()}{told[1:]}."
    if not behind:
        return f"{lead}, but {'its lead' if len(rest) > 1 else 'that'} could be chance."
    if not level:
        return (
            f"{lead}. That difference is statistically significant."
            if len(rest) == 1
            else f"{lead}, clearly ahead of all the others."
        )
    return f"{lead}. It is clearly ahead of {behind}, but not of {level}."


def _other_differences(found: Evidence, by_task: bool) -> Iterator[Block]:
    """Among many tasks and metrics some gap would pass by chance, so each must pass them all."""
    names, tests = found.names, found.comparisons
    groups = tests[tests.could.astype(bool)].groupby(["env", "metric"], sort=False)
    summary = {(x.env, x.metric, x.arm): x for x in found.summary.itertuples()}
    sentences = []
    for (task, metric), rows in groups:
        x, sign = rows.loc[rows.p_holm.idxmin()], found.metrics[metric].direction or 1
        arms = (x.arm_a, x.arm_b) if x.found == sign else (x.arm_b, x.arm_a)
        a, b = pair = [summary[task, metric, arm] for arm in arms]
        # Diverged runs can decide a test against the means.
        if x.p_holm * len(groups) < ALPHA and (gap := sign * (a.mean - b.mean)) > 0:
            digits = digits_for(min(2 * gap, max(abs(a.mean), abs(b.mean))))
            sides = ", against ".join(
                f"{'at least ' * bool(y.n_unsolved)}{y.mean:z,.{digits}f} for {names.arm(y.arm)}"
                for y in pair
            )
            what = names.metric(metric) + f" on {names.task(task)}" * by_task
            sentences.append(f"{what}: {sides}.{' Lower is better.' * (sign < 0)}")
    if sentences:
        yield Block("p", "Other metrics do differ, even allowing for how many were tested:")
        more = [f"comparisons.csv has {len(sentences) - MAX_SENTENCES} more."]
        yield Block("list", sentences[:MAX_SENTENCES] + more * (len(sentences) > MAX_SENTENCES))


def _unscored(found: Evidence) -> Iterator[Block]:
    runs = found.focus[(found.focus.status == "finished") & ~found.focus.imported]
    for name in sorted(found.evaluations):
        made = runs.evaluations.map(lambda names, name=name: name in names).astype(bool)
        if lacking := (~made & runs.task.isin(runs.task[made])).sum():
            text = f"Finished runs that lack the evaluation '{name}': {lacking:,}. To add it, run:"
            yield Block("p", text)
            yield Block("code", "\n".join(commands.of_evaluations(runs, [name])))


def _more_seeds(found: Evidence, tasks: list[str], tuning_seeds: set[int]) -> Iterator[Block]:
    needs = pd.Series([found.standing(task).needs for task in tasks], dtype=float)
    if found.experiment.claims:
        if found.claims.p.eq(1).all() and (found.claims[["n_a", "n_b"]].min(axis=1) == 0).all():
            return  # none of them could be tested
        needs = found.claims.seeds_needed.astype(float)
    what = "the claims" if found.experiment.claims else lower(found.names.metric(found.headline))
    now = int(found.focus.groupby(["task", "arm"]).seed.nunique().min())
    if needs.isna().all() and now >= ENOUGH_SEEDS:
        text = f"For {what}, even {MOST_SEEDS:,} seeds would be unlikely to find a difference."
        yield Block("p", text)
        return
    # A few seeds say little of the spread, so never fewer than ten.
    wanted = ENOUGH_SEEDS * math.ceil(np.fmax(needs.min(), now + 1) / ENOUGH_SEEDS)
    enough = "should be enough, if the difference seen so far is real"
    advice = enough if needs.notna().any() else "would be a good start"
    text = f"Nothing can be concluded yet about {what}. "
    text += f"About {wanted:,} seeds for each arm {advice}."
    each = found.focus.groupby(["task", "arm"]).seconds.mean().sum()
    if (seconds := each * (wanted - now)) > 60:
        text += f" The new runs would take about {duration(seconds)} of one core."
    lines = commands.with_seeds(found.focus, wanted, tuning_seeds)
    lines += commands.of_evaluations(found.focus, found.evaluations) if lines else []
    text += " First add those seeds to the runs that init_from names." * (
        "init_from" in found.focus
    )
    text += " For imported arms, run the extra seeds in the original program." * bool(
        found.focus.imported.any()
    )
    yield Block(
        "p", text + " To add them, run the following. It skips finished runs." * bool(lines)
    )
    yield from [Block("code", "\n".join(lines))] * bool(lines)


def main_table(found: Evidence) -> tuple[Block, str]:
    """For the page, and as LaTeX."""
    names, tasks = found.names, list(found.focus.task.unique())
    columns = [_column(found, task) for task in tasks]
    arms = [arm for arm in found.compared.arm.unique() if any(arm in x for x in columns)]
    if (left_out := len(arms) - MAX_ROWS) > 0:
        places = pd.concat([found.standing(task).rows.arm.reset_index(drop=True) for task in tasks])
        arms = list(places.sort_index(kind="stable").unique()[:MAX_ROWS])
    rows = [(names.arm(arm), [x.get(arm, ("–", "", False)) for x in columns]) for arm in arms]
    counts = sorted({int(n) for task in tasks for n in found.standing(task).rows.n if n})
    seeds = " to ".join(dict.fromkeys(map(str, counts[:1] + counts[-1:])))
    meaning = MEANINGS.get(found.headline) or _evaluation(found)
    about = f"{names.metric(found.headline)}{f': {meaning}' if meaning else ''}. "
    about += (
        f"Mean ± standard deviation over {seeds} seeds."
        if counts[-1:] > [1]
        else "One seed." * bool(counts)
    )
    about += " Lower is better." * (found.metrics[found.headline].direction < 0)
    stands = [found.standing(task) for task in tasks if found.standing(task).bold]
    if bases := dict.fromkeys(names.arm(x.base) for x in stands if x.ahead):
        about += f" Bold marks the arms that are clearly ahead of {listing(bases)}."
    if any(not x.ahead for x in stands):
        about += " Bold marks the best arm, and any arm that is not significantly worse."
    if (found.compared.groupby("env").budget.nunique() > 1).any():
        about += " The arms' budgets are unequal."
    if any("≥" in mean for _, cells in rows for mean, *_ in cells):
        about += " ≥ means that some runs never solved the task; they count as the full budget."
    if any("*" in mean for _, cells in rows for mean, *_ in cells):
        about += " A star marks a mean that leaves out runs which diverged or have no score."
    about += f" summary.csv has {left_out:,} more arms." * (left_out > 0)
    header = list(map(names.task, tasks))
    cells = [[arm, *(_shown(*cell) for cell in row)] for arm, row in rows]
    table = pd.DataFrame(cells, columns=["", *header], dtype=object)
    return Block("table", table, about), latex.results(header, rows, about)


def _evaluation(found: Evidence) -> str | None:
    """What the headline metric is, if `tdlab eval` made it."""
    for path in found.runs.path[[found.headline in names for names in found.runs.evaluations]][:1]:
        made = extras.read(path).evaluations[found.headline]
        changes = "".join(f", with {key}={spell(x)}" for key, x in made.changes.items())
        return f"the final agent's mean return over {made.episodes:,} episodes{changes}"
    return None


def _shown(mean: str, spread: str, bold: bool) -> str:
    return (Bold if bold else str)(f"{mean} ± {spread}" if spread else mean)


def _column(found: Evidence, task: str) -> dict[str, Cell]:
    """Its numbers share their decimals, unless a spread would then pass for none."""
    rows, leaders = found.standing(task).rows, found.standing(task).bold
    widths = [x for x in (rows.sd[rows.sd > 0].median(), rows["mean"].abs().max() / 5) if x > 0]
    digits = digits_for(2 * min(widths)) if widths else 0
    if len(best := rows["mean"].dropna()[:2]) == 2 and (gap := abs(best.diff().iloc[1])) > 1e-9:
        digits = max(digits, min(digits + 3, digits_for(2 * gap) - 1))  # so that the lead shows
    whole = (rows["mean"].dropna() % 1 == 0).all() and not (rows.sd > 0).any()

    def write(value: float, sd: float) -> str:
        own = next((n for n in range(digits, digits + 4) if round(sd, n) > 0), digits)
        return number(value) if whole or own > 6 or abs(value) > 1e9 else f"{value:z,.{own}f}"

    cells = {}
    for row in rows.itertuples():
        mean = (
            "≥" * bool(row.n_unsolved)
            + write(row.mean, row.sd)
            + "*" * bool(row.n_diverged + row.n_missing)
        )
        spread = write(row.sd, row.sd) if row.n > 1 else ""
        none = "diverged" if row.n_diverged else "–"
        cells[row.arm] = (mean, spread, row.arm in leaders) if row.n else (none, "", False)
    return cells
