"""One study's report, section by section, and the files that go with it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rl.analysis import across, claims
from rl.analysis.comparison import COMPARISON_COLUMNS
from rl.analysis.metrics import EVALUATION
from rl.analysis.references import references
from rl.analysis.summary import SUMMARY_COLUMNS
from rl.config.tree import spell
from rl.errors import warn
from rl.reporting import (
    across_figures,
    answer,
    appendix,
    fonts,
    latex,
    markup,
    mean_events,
    notes,
    search_figure,
    sections,
)
from rl.reporting.curve_figures import overview
from rl.reporting.drawing import Drawing, on_one, with_figures
from rl.reporting.evidence import Evidence
from rl.reporting.folder import Folder
from rl.reporting.gallery import MAX_DRAWN, Picture, where
from rl.reporting.markup import Block, number
from rl.reporting.names import listing
from rl.reporting.style import Style
from rl.reporting.task_sections import TaskSections
from rl.store.catalog import Row

COLUMN = 3.3  # inches, of a two-column paper
MAX_PANELS = 24


@dataclass
class Page:
    found: Evidence
    listed: list[Picture]  # by the experiment
    left_out: list[Row]  # other versions of its arms
    tuning: list[Row]
    style: Style
    x: str | None
    command: str
    folder: Folder

    def write(self, workers: int) -> Path:
        found, self.names = self.found, self.found.names
        runs, factors = found.runs, found.experiment.factors
        crossed = where(runs, factors.where) if factors else runs
        effects = claims.effects(
            crossed, factors.keys if factors else None, found.at_step, found.metrics
        )
        self._check_fonts()
        with self.folder as folder:
            folder.write("summary.csv", markup.csv(found.summary[SUMMARY_COLUMNS.split()]))
            folder.write(
                "comparisons.csv", markup.csv(found.comparisons[COMPARISON_COLUMNS.split()])
            )
            self.folder.csv("scores", found.scores.replace([np.inf, -np.inf], np.nan))
            self.folder.csv("effects", effects)
            blocks = [*self._answer(), Block("contents", None), *self._claims(), *self._across()]
            details = TaskSections(found, self.listed, effects, self.style, self.x, folder)
            for task, some in runs.groupby("task", sort=False):
                blocks += details.of(str(task), some)
            blocks += [*self._tuning(), *appendix.settings(runs, self.names)]
            blocks += [
                *appendix.compute(runs, self.tuning, self.names),
                *appendix.labels(runs, self.names),
            ]
            blocks += appendix.regenerate(runs, self.command)
            blocks = with_figures(blocks, folder, workers)
            folder.write("report.md", markup.markdown(blocks))
            folder.write("index.html", markup.html(blocks, folder.path / "figures"))
            mean_events.write(runs, folder)
        return folder.path

    def _check_fonts(self) -> None:
        """Once, and before any worker draws."""
        runs, names = self.found.runs, self.names
        texts = " ".join([*map(names.arm, runs.arm.unique()), *map(names.task, runs.task.unique())])
        fonts.plain(texts)
        odd = " ".join(sorted(filter(latex.needs_unicode, set(texts))))
        if odd and not fonts.lacks(texts):
            warn(f"pdfLaTeX shows {odd} as code points; use XeLaTeX with a font that has them")

    def _answer(self) -> Iterator[Block]:
        found, names, runs = self.found, self.names, self.found.focus
        arms, tasks = (list(runs[key].unique()) for key in ("arm", "task"))
        who = listing(map(names.arm, arms)) if len(arms) <= 3 else f"{len(arms):,} arms"
        place = listing(map(names.task, tasks)) if len(tasks) <= 3 else f"{len(tasks):,} tasks"
        subject = f"{who} on {place}"
        study = runs.study.iloc[0]
        yield Block(
            "h1",
            found.experiment.title or (subject if study == "default" else f"{study}: {subject}"),
        )
        plain = "Which does best?" if len(arms) > 1 else "How well does it learn?"
        yield Block("p", found.experiment.question.strip() or plain)
        yield from answer.findings(found, {row["seed"] for row in self.tuning})
        table, tex = answer.main_table(found)
        self.folder.write(f"tables/{self.folder.name('tables', 'main')}.tex", tex)
        when = f" Scores are taken by step {found.at_step:,}." if found.at_step is not None else ""
        yield table._replace(caption=table.caption + when)

        for most in range(MAX_DRAWN, 0, -1):  # so that the one legend stays short
            shown = pd.concat([found.best(task, most) for task in tasks[:MAX_PANELS]])
            if shown.arm.nunique() <= MAX_DRAWN:
                break
        tag = found.metrics[found.headline].tag.replace("episodes/", "train/")
        tag = tag if tag.startswith("train/") else "eval/return"
        draw, panels = partial(overview, shown, tag, self.x), shown.task.nunique()
        column = replace(self.style, width=COLUMN, font_size=min(8, self.style.font_size))
        narrow = Drawing(self.folder.name("figures", "main_column"), draw, column, panels)
        wide = Drawing(self.folder.name("figures", "main"), draw, self.style, panels, True, narrow)
        some = f"Each panel has its {most} best arms. " * (
            len(shown) < int(runs.task.isin(shown.task).sum())
        )
        some += f"These are the first {MAX_PANELS} tasks. " * (len(tasks) > MAX_PANELS)
        if found.metrics[found.headline].tag.startswith(EVALUATION):
            some += "The curves show the evaluations during training, and the table a later one. "
        yield Block("figure", wide, some)
        remarks = list(notes.notes(found.runs, found.scores, self.left_out, found.at_step, names))
        if (outside := found.runs.arm.nunique() - len(arms)) > 0:
            focus = f"Only arms with {found.experiment.focus} are compared and drawn"
            focus += ", beside the baseline" * (found.baseline not in (None, *arms))
            remarks.append(f"{focus}; summary.csv also has the {outside} others.")
        yield from [Block("list", remarks, "remarks")] * bool(remarks)

    def _claims(self) -> Iterator[Block]:
        if self.found.experiment.claims:
            self.folder.csv("claims", self.found.claims.drop(columns="seeds_needed"))
            yield Block("h2", "Claims")
            caption = "The claims of the experiment file. Holm's correction covers all these tests."
            yield from self.folder.table(
                "claims", sections.claims_table(self.found.claims, self.names), caption
            )

    def _across(self) -> Iterator[Block]:
        found, names, runs, at_step = self.found, self.names, self.found.focus, self.found.at_step
        if runs.task.nunique() < 2 or not (everywhere := across.finals(runs, at_step)):
            return
        baseline = found.baseline if found.baseline in set(runs.arm) else None
        given = {x: pair for x, pair in found.experiment.references.items() if x in set(runs.task)}
        pairs = references(runs, given)
        iqm = across.aggregate(runs, at_step, pairs)
        beats = across.improvement(runs, baseline, at_step)
        self.folder.csv("aggregate", iqm)
        self.folder.csv("improvement", beats)
        yield Block("h2", "Across tasks")
        scales = "; ".join(
            f"{number(x)} and {number(y)} on {names.task(task)}" for task, (x, y) in pairs.items()
        )
        text = f"These reference returns get the normalised scores 0 and 1: {scales}." * bool(pairs)
        if lacking := [task for task in runs.task.unique() if task not in pairs]:
            text += f" Left out for lack of reference returns: {listing(map(names.task, lacking))}."
            text += f" Give them as in --reference {shlex.quote(lacking[0])} 0 100."
        if absent := [arm for arm in runs.arm.unique() if arm not in everywhere]:
            text += f" Left out for lack of scores on some task: {listing(map(names.arm, absent))}."
        yield Block("p", text.strip())
        best = list(iqm.sort_values("iqm", ascending=False, kind="stable").arm) or list(everywhere)
        drawn, scaled = runs[runs.arm.isin([*best[:MAX_DRAWN], baseline])], {"references": pairs}
        plots: dict[str, tuple[Any, dict[str, Any]]] = {
            "aggregate": (across_figures.plot_aggregate, scaled | {"at_step": at_step}),
            "improvement": (
                across_figures.plot_improvement,
                {"baseline": baseline, "at_step": at_step},
            ),
            "aggregate_curves": (across_figures.plot_aggregate_curves, scaled),
            "profiles": (across_figures.plot_profiles, scaled | {"at_step": at_step}),
        }
        if at_step is not None:  # its x is a share of the whole budget
            del plots["aggregate_curves"]
        for name, (plot, options) in plots.items():
            draw = partial(on_one, plot, drawn, options, None)
            yield Block("figure", Drawing(self.folder.name("figures", name), draw, self.style))
        caption = (
            "The interquartile mean (IQM) of normalised final returns, with its 95% confidence "
            "interval from a stratified bootstrap."
        )
        shown = [
            *self.folder.table("aggregate", sections.with_interval(iqm, "iqm", names), caption)
        ]
        caption = "The probability that a run of arm a beats a run of arm b."
        shown += self.folder.table(
            "improvement", sections.with_interval(beats, "probability", names), caption
        )
        yield Block("details", shown, "The numbers")

    def _tuning(self) -> Iterator[Block]:
        if (tuned := notes.tuning(self.found.runs)).empty:
            return
        self.folder.csv("tuning", tuned)
        yield Block("h2", "Tuning")
        shown = tuned.assign(env=tuned.env.map(self.names.task), arm=tuned.arm.map(self.names.arm))
        shown = shown.set_axis(["Task", "Arm", "Key", "Winner", "Values tried", "Note"], axis=1)
        yield from self.folder.table(
            "tuning", shown, "Tuning used different seeds from this report."
        )
        trials = []
        for (task, arm), runs in self.found.runs.groupby(["task", "arm"], sort=False):
            if (stored := search_figure.notes_of(runs)).search:
                name = self.folder.name("figures", f"{task}_search_{arm}")
                draw = partial(search_figure.trials, runs)
                yield Block("figure", Drawing(name, draw, self.style, len(stored.tuned)))
                for i, trial in enumerate(stored.search["trials"]):
                    values = {key: spell(x) for key, x in trial["values"].items()}
                    scores = {key: trial[key] for key in ("score", "retried", "won")}
                    trials.append({"env": task, "arm": arm, "trial": i, **scores, **values})
        self.folder.csv("search", pd.DataFrame(trials))
