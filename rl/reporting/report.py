"""A folder of tables, figures and pages for each study, from stored runs alone."""

import inspect
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

from rl.analysis import across, claims, curves, stats, tables
from rl.analysis.load import Runs, budget_axis, frame, load_runs, read_log
from rl.errors import InputError, unknown
from rl.reporting import gallery, markup, notes, sections
from rl.reporting.figures import NothingToDraw, plot_profiles
from rl.reporting.folder import Folder
from rl.reporting.gallery import Picture
from rl.reporting.markup import Block
from rl.reporting.style import Style
from rl.store import catalog, events
from rl.store.filters import current, scan, select


def report(
    runs: Runs = "runs",
    *filters: str,
    out: str | Path = "reports",
    baseline: str | None = None,
    at_step: int | None = None,
    style: Style | None = None,
    experiment: str | Path | None = None,
) -> list[Path]:
    """Write OUT/STUDY for each study among the runs, and return those folders."""
    style, others = style or Style(), []
    if isinstance(runs, pd.DataFrame):
        table = load_runs(runs, *filters)
    else:
        rows = scan(runs, filters)
        table = frame(current(rows, runs, filters))
        shown = set(table.path)
        others = [r for r in rows if (r["superseded"] or r["pending"]) and r["path"] not in shown]
    if table.empty:
        studies = ", ".join(load_runs(runs).study.unique()) or "none"
        if not isinstance(runs, pd.DataFrame) and any(
            x["superseded"] for x in select(rows, filters)
        ):
            raise InputError("only superseded runs match; add superseded=true to report on them")
        raise InputError(f"no runs match {' '.join(filters)}; the studies there: {studies}")
    if at_step is not None and at_step > max(
        read_log(p)["step"].max(initial=0) for p in table.path
    ):
        raise InputError(f"no run reached step {at_step}")
    style.check(list(table.arm.unique()))
    table = style.arrange(table)
    if baseline is not None:
        baseline = style.names.get(baseline, baseline)
        if baseline not in set(table.arm):
            raise unknown("baseline arm", baseline, table.arm)

    reports = []  # all are checked before any is written
    for name, group in table.groupby("study"):
        labels = {*group.arm, *(old for old, new in style.names.items() if new in set(group.arm))}
        stated = (
            claims.read_experiment(experiment)
            if experiment
            else claims.experiment_for(name, labels)
        )
        for claim in stated.claims:
            claim.higher, claim.lower = (style.names.get(x, x) for x in (claim.higher, claim.lower))
        listed = [gallery.from_entry(entry) for entry in stated.figures]
        arms = set(group.arm_id)
        left_out = [row for row in others if row["study"] == name and row["arm_id"] in arms]
        own = baseline if baseline in set(group.arm) else None
        look = replace(style, names={}, order=())
        reports.append(
            _Report(group, stated, listed, left_out, own, at_step, look, Folder(Path(out) / name))
        )
    return [each.write() for each in reports]


@dataclass
class _Report:
    runs: pd.DataFrame
    experiment: claims.Experiment
    listed: list[Picture]
    left_out: list[catalog.Row]  # other versions of its arms
    baseline: str | None
    at_step: int | None
    style: Style
    folder: Folder

    def write(self) -> Path:
        self.metrics = self.experiment.all_metrics
        self.scores = tables.scores(self.runs, self.at_step, self.metrics)
        self.summary = tables.summarize(self.scores)
        focus = self._where(self.runs, self.experiment.focus)
        self.focus = self.runs if focus.empty else focus
        compared = self.scores[self.scores.arm.isin([*self.focus.arm, self.baseline])]
        known = self.baseline if self.baseline in set(compared.arm) else None
        self.comparisons = tables.compare(compared, known, metrics=self.metrics)
        factors = self.experiment.factors
        crossed = self._where(self.runs, factors.where) if factors else self.runs
        keys = factors.keys if factors else None
        self.effects = claims.effects(crossed, keys, self.at_step, self.metrics)

        with self.folder as folder:
            folder.write("summary.csv", markup.csv(self.summary))
            folder.write("comparisons.csv", markup.csv(self.comparisons))
            self._csv("scores", self.scores.replace([np.inf, -np.inf], np.nan))
            self._csv("effects", self.effects)
            blocks = [*self._opening(), *self._across()]
            for task, runs in self.runs.groupby("task", sort=False):
                blocks += self._task(str(task), runs)
            folder.write("report.md", markup.markdown(blocks))
            folder.write("index.html", markup.html(blocks, folder.path / "figures"))
            self._events()
        return folder.path

    def _opening(self) -> Iterator[Block]:
        yield Block("h1", self.runs.study.iloc[0])
        if self.experiment.question:
            yield Block("p", self.experiment.question.strip())
        when = "" if self.at_step is None else f" Scores are taken by step {self.at_step:,}."
        arms = len(self.runs[["task", "arm"]].drop_duplicates())
        yield Block("p", f"Runs: {len(self.runs):,}. Arms: {arms:,}.{when}")
        if found := list(notes.notes(self.runs, self.scores, self.left_out, self.at_step)):
            yield Block("list", found)
        if (outside := self.runs.arm.nunique() - self.focus.arm.nunique()) > 0:
            focus = f"Only arms with {self.experiment.focus} are compared and drawn"
            yield Block("p", f"{focus}; summary.csv also has the {outside} others.")
        if self.experiment.claims:
            checked = claims.check_claims(self.scores, self.experiment)
            self._csv("claims", checked)
            yield Block("h2", "Claims")
            yield from self._table(*sections.claims_table(checked))
        if len(tuned := notes.tuning(self.runs)):
            self._csv("tuning", tuned)
            yield Block("h2", "Tuning")
            yield from self._table("tuning", tuned, "Chosen on seeds that are not reported here.")

    def _across(self) -> Iterator[Block]:
        if (
            self.focus.task.nunique() < 2
            or (iqm := across.aggregate(self.focus, self.at_step)).empty
        ):
            return
        beats = across.improvement(self.focus, self.baseline, self.at_step)
        self._csv("aggregate", iqm)
        self._csv("improvement", beats)
        yield Block("h2", "Across tasks")
        if absent := sorted(set(self.focus.arm) - set(iqm.arm)):
            yield Block("p", f"Left out, for want of scores on some task: {', '.join(absent)}.")
        caption = "The IQM of normalised final returns, with a stratified bootstrap's 95% interval."
        yield from self._table("aggregate", sections.with_interval(iqm, "iqm"), caption)
        caption = "The chance that a run of arm_a beats a run of arm_b."
        yield from self._table("improvement", sections.with_interval(beats, "probability"), caption)
        if len(iqm) <= gallery.MAX_DRAWN:
            ax = plot_profiles(self.focus, self.at_step, style=self.style)
            yield self._save(ax, "profiles", "Performance profiles, with 95% bootstrap bands.")

    def _task(self, task: str, runs: pd.DataFrame) -> Iterator[Block]:
        yield Block("h2", task)
        summary = self.summary[self.summary.env == task]
        if (inside := summary.arm.isin(self.focus.arm)).any():
            summary = summary[inside]
        comparisons = self.comparisons[self.comparisons.env == task]
        shown = list(sections.summary_tables(summary))
        if len(effects := self.effects[self.effects.env == task]):
            shown.append(sections.effects_table(effects))
        if comparisons.arm_b.nunique() == 1 and len(comparisons.arm_a.unique()) > 1:
            yield Block("p", f"Each arm is compared with {comparisons.arm_b.iloc[0]}.")
        shown += sections.comparison_tables(
            comparisons, [*sections.LEADING, *self.experiment.metrics]
        )
        for name, table, caption in shown:
            yield from self._table(name and f"{task}_{name}", table, caption)
        for name, table in sections.metric_tables(summary):
            self._latex(f"{task}_{name}", table)

        drawn = self.focus[self.focus.task == task]
        if drawn.arm.nunique() > gallery.MAX_DRAWN:
            ranked = summary[(summary.metric == "mean_return") & summary.arm.isin(drawn.arm)]
            drawn = drawn[drawn.arm.isin(ranked.nlargest(gallery.MAX_DRAWN, "mean").arm)]
            yield Block("p", f"Curves show the {gallery.MAX_DRAWN} arms of highest mean_return.")
        finite = "final_regret" in set(summary.metric)
        pictures = [*gallery.standard(runs, finite), *gallery.swept(runs, finite), *self.listed]
        for picture in {picture.name: picture for picture in pictures}.values():
            some = drawn if picture.where is None else self._where(runs, picture.where)
            yield from self._figure(task, picture, some)
        for arm, some in drawn.groupby("arm", sort=False):
            caption = "Values, greedy actions and the likeliest path, in the run of median regret."
            yield from self._figure(task, Picture(f"policy_{arm}", "policy", caption), some)

    def _where(self, runs: pd.DataFrame, filters: str) -> pd.DataFrame:
        words = shlex.split(filters)
        lacking = any(word.partition("=")[0] not in runs for word in words)
        return runs[:0] if lacking else load_runs(runs, *words)

    def _csv(self, name: str, table: pd.DataFrame) -> None:
        if len(table):
            self.folder.write(f"{name}.csv", markup.csv(table))

    def _table(self, name: str, table: pd.DataFrame, caption: str) -> Iterator[Block]:
        if len(table):
            self._latex(name, table)
            yield Block("table", table, caption)

    def _latex(self, name: str, table: pd.DataFrame) -> None:
        if name:
            self.folder.write(f"tables/{self.folder.name('tables', name)}.tex", markup.latex(table))

    def _figure(self, task: str, picture: Picture, runs: pd.DataFrame) -> Iterator[Block]:
        plot, caption = gallery.PLOTS[picture.plot], picture.caption
        style = replace(self.style, smooth=picture.smooth or self.style.smooth)
        if style.smooth > 1 and picture.plot in ("curves", "episodes"):
            caption += f" Each run is smoothed over {style.smooth} points."
        scoring = {"metrics": self.metrics, "at_step": self.at_step}
        options = scoring if "metrics" in inspect.signature(plot).parameters else {}
        try:
            if runs.empty:
                raise NothingToDraw(f"no runs match {picture.where}")
            ax = plot(runs, style=style, **(options | picture.options))
        except NothingToDraw as reason:
            if picture in self.listed:
                yield Block("p", f"The figure {picture.name} is left out: {reason}.")
            return
        if picture.ylim:
            ax.set_ylim(picture.ylim)
        yield self._save(ax, f"{task}_{picture.name}", caption)

    def _save(self, ax: plt.Axes, name: str, caption: str) -> Block:
        name, canvas = self.folder.name("figures", name), plt.figure(ax.figure)
        with self.style.rc():
            canvas.savefig(self.folder.claim(f"figures/{name}.png"), dpi=170)
            canvas.set_layout_engine("none")  # once is enough
            canvas.savefig(
                self.folder.claim(f"figures/{name}.pdf"), metadata={"CreationDate": None}
            )
        plt.close(canvas)
        return Block("figure", name, caption)

    def _events(self) -> None:
        """Each arm's mean and interval, since TensorBoard cannot average seeds."""
        for (task, arm), runs in self.runs.groupby(["task", "arm"], sort=False):
            axis, data = budget_axis(runs), events.header(runs.time.max())
            tags = {tag for path in runs.path for tag in read_log(path)} - {"step", "episode"}
            for tag in sorted(tags):
                x, values = curves.logged(runs, tag, axis)
                if len(x):
                    names = [tag, f"{tag}/ci_low", f"{tag}/ci_high"][: 3 if len(values) > 1 else 1]
                    rows = zip(x.astype(int).tolist(), *stats.mean_interval(values))
                    points = [dict(zip([axis, *names], row)) for row in rows]
                    data += events.encode(points, [runs.time.max()] * len(points), axis)
            name = self.folder.name("tensorboard", f"{task}_{arm}")
            self.folder.claim(f"tensorboard/{name}/{events.file_name()}").write_bytes(data)
