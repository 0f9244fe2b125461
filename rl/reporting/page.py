"""One study's report, section by section, and the files that go with it."""

import inspect
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rl.analysis import across, claims, tables
from rl.analysis.load import load_runs
from rl.analysis.references import references
from rl.analysis.stats import ENOUGH_SEEDS
from rl.config.tree import spell
from rl.errors import InputError, warn
from rl.reporting import (
    across_figures,
    answer,
    appendix,
    fonts,
    gallery,
    latex,
    markup,
    mean_events,
    notes,
    search_figure,
    sections,
)
from rl.reporting.canvas import Drawn, NothingToDraw
from rl.reporting.curve_figures import overview
from rl.reporting.drawing import Drawing, draw_all
from rl.reporting.evidence import Evidence
from rl.reporting.folder import Folder
from rl.reporting.gallery import MAX_DRAWN, Picture
from rl.reporting.markup import Block, number
from rl.reporting.names import listing, lower
from rl.reporting.style import Style
from rl.store.catalog import Row

COLUMN = 3.3  # inches, of a two-column paper
MAX_PANELS = 24


def where(runs: pd.DataFrame, filters: str) -> pd.DataFrame:
    """A key of some agent or task that these runs lack matches none of them."""
    try:
        words = shlex.split(filters)
    except ValueError as error:
        raise InputError(f"the experiment's filters {filters}: {error}") from None
    keys = [word.partition("=")[0] for word in words]
    lacking = any(key not in runs and key.startswith(("agent.", "env.")) for key in keys)
    return runs[:0] if lacking else load_runs(runs, *words) if words else runs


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
        self.effects = claims.effects(
            crossed, factors.keys if factors else None, found.at_step, found.metrics
        )
        self._check_fonts()
        with self.folder as folder:
            folder.write("summary.csv", markup.csv(found.summary[tables.SUMMARY_COLUMNS.split()]))
            folder.write(
                "comparisons.csv", markup.csv(found.comparisons[tables.COMPARISON_COLUMNS.split()])
            )
            self._csv("scores", found.scores.replace([np.inf, -np.inf], np.nan))
            self._csv("effects", self.effects)
            blocks = [*self._answer(), Block("contents", None), *self._claims(), *self._across()]
            for task, some in runs.groupby("task", sort=False):
                blocks += self._task(str(task), some)
            blocks += [*self._tuning(), *appendix.settings(runs, self.names)]
            blocks += [
                *appendix.compute(runs, self.tuning, self.names),
                *appendix.labels(runs, self.names),
            ]
            blocks += appendix.regenerate(runs, self.command)
            blocks = self._with_figures(blocks, workers)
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
            shown = pd.concat([self._drawn(task, most) for task in tasks[:MAX_PANELS]])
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
        yield Block("figure", wide, some)
        remarks = list(notes.notes(found.runs, found.scores, self.left_out, found.at_step, names))
        if (outside := found.runs.arm.nunique() - len(arms)) > 0:
            focus = f"Only arms with {found.experiment.focus} are compared and drawn"
            focus += ", beside the baseline" * (found.baseline not in (None, *arms))
            remarks.append(f"{focus}; summary.csv also has the {outside} others.")
        yield from [Block("list", remarks, "remarks")] * bool(remarks)

    def _drawn(self, task: str, most: int = MAX_DRAWN) -> pd.DataFrame:
        runs = self.found.focus[self.found.focus.task == task]
        if runs.arm.nunique() <= most:
            return runs
        return runs[runs.arm.isin([*self.found.standing(task).rows.arm, *runs.arm.unique()][:most])]

    def _claims(self) -> Iterator[Block]:
        if self.found.experiment.claims:
            self._csv("claims", self.found.claims.drop(columns="seeds_needed"))
            yield Block("h2", "Claims")
            caption = "Stated beforehand. Holm's correction covers all of these tests."
            yield from self._table(
                "claims", sections.claims_table(self.found.claims, self.names), caption
            )

    def _across(self) -> Iterator[Block]:
        found, names, runs, at_step = self.found, self.names, self.found.focus, self.found.at_step
        if runs.task.nunique() < 2 or not (everywhere := across.finals(runs, at_step)):
            return
        baseline = found.baseline if found.baseline in set(runs.arm) else None
        given = {x: pair for x, pair in found.experiment.references.items() if x in set(runs.task)}
        pairs = references(runs, given)
        iqm, beats = (
            across.aggregate(runs, at_step, pairs),
            across.improvement(runs, baseline, at_step),
        )
        self._csv("aggregate", iqm)
        self._csv("improvement", beats)
        yield Block("h2", "Across tasks")
        scales = "; ".join(
            f"{number(x)} and {number(y)} on {names.task(task)}" for task, (x, y) in pairs.items()
        )
        text = f"A normalised score is 0 and 1 at fixed returns: {scales}." * bool(pairs)
        if lacking := [task for task in runs.task.unique() if task not in pairs]:
            text += f" Left out, for want of two such returns: {listing(map(names.task, lacking))}."
            text += f" Give them as in --reference {shlex.quote(lacking[0])} 0 100."
        if absent := [arm for arm in runs.arm.unique() if arm not in everywhere]:
            text += (
                f" Left out, for want of scores on some task: {listing(map(names.arm, absent))}."
            )
        yield Block("p", text.strip())
        best = list(iqm.sort_values("iqm", ascending=False, kind="stable").arm) or list(everywhere)
        drawn, scaled = (
            runs[runs.arm.isin([*best[:MAX_DRAWN], baseline])],
            {"references": pairs},
        )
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
            draw = partial(_on_one, plot, drawn, options, None)
            yield Block("figure", Drawing(self.folder.name("figures", name), draw, self.style))
        caption = "The IQM of normalised final returns, with a stratified bootstrap's 95% interval."
        shown = [*self._table("aggregate", sections.with_interval(iqm, "iqm", names), caption)]
        caption = "The chance that a run of a beats a run of b."
        shown += self._table(
            "improvement", sections.with_interval(beats, "probability", names), caption
        )
        yield Block("details", shown, "The numbers")

    def _task(self, task: str, runs: pd.DataFrame) -> Iterator[Block]:
        found, drawn = self.found, self._drawn(task)
        yield Block("h2", self.names.task(task))
        if drawn.arm.nunique() < found.focus.arm[found.focus.task == task].nunique():
            yield Block("p", f"Figures show the {MAX_DRAWN} best arms.")
        finite = runs.final_regret.notna().any()
        metric = "final_regret" if finite and found.headline == "final_return" else found.headline
        metric = found.headline if (task, metric) in found.ties else metric
        standard = [*gallery.standard(runs, metric, self.x)]
        swept = [*gallery.swept(runs, finite)]
        pictures = {picture.name: picture for picture in [*standard, *swept, *self.listed]}
        chosen = [x for x in pictures.values() if x.name == "scores" or x in swept + self.listed]
        yield from (self._figure(task, x, runs, drawn) for x in chosen)
        yield from self._numbers(task)
        rest = [self._figure(task, x, runs, drawn) for x in pictures.values() if x not in chosen]
        for arm, some in drawn.groupby("arm", sort=False) if finite else ():
            rest.append(self._figure(task, Picture(f"policy_{arm}", "policy"), runs, some))
        yield Block("details", rest, "More figures")
        tags = gallery.own_tags(drawn)
        own = [Picture(f"tag_{tag}", "curves", options={"tag": tag, "x": self.x}) for tag in tags]
        shown = [self._figure(task, x, runs, drawn) for x in own[: gallery.MAX_OWN_TAGS]]
        if rest_tags := tags[gallery.MAX_OWN_TAGS :]:
            shown.append(Block("p", f"TensorBoard also has {listing(rest_tags)}."))
        yield Block("details", shown, "Your own tags")

    def _numbers(self, task: str) -> Iterator[Block]:
        found, names = self.found, self.names
        summary = found.summary[found.summary.env == task]
        if (inside := summary.arm.isin(found.compared.arm.unique())).any():
            summary = summary[inside]
        summary = summary.assign(cell=sections.means(summary))
        for name, table in sections.metric_tables(summary, names):
            self._latex(f"{task}_{name}", table)
        every = list(summary.metric.unique())
        telling = [name for name in every if (task, name) not in found.ties]
        means = list(sections.summary_tables(summary, telling or every[:1], names))
        blocks = [*self._table(f"{task}_summary", means[0], sections.MEANS)] if means else []
        blocks = [*blocks, *(Block("table", table) for table in means[1:])] if telling else []
        if same := [
            f"{lower(names.metric(x))} {number(found.ties[task, x])}"
            for x in every
            if x not in telling
        ]:
            blocks.append(Block("p", f"The same in every run: {listing(same, 99)}."))
        effects = self.effects[
            (self.effects.env == task) & self.effects.metric.isin(telling or every)
        ]
        if len(effects):
            enough = summary.n.min() >= ENOUGH_SEEDS
            caption = "Main effects (on less off) and their interaction"
            caption += ", with uncorrected 95% intervals." if enough else "."
            blocks += self._table(
                f"{task}_effects", sections.effects_table(effects, names, enough), caption
            )
        yield Block("details", blocks, "All metrics")

        comparisons, blocks = found.comparisons[found.comparisons.env == task], []
        added = [
            name
            for name in found.metrics
            if name not in tables.METRICS or name in found.experiment.metrics
        ]
        leading = dict.fromkeys([found.headline, *sections.LEADING, *added])
        for name, table in sections.comparison_tables(comparisons, leading, names):
            shown = list(self._table(f"{task}_compare_{name}", table, f"{names.metric(name)}."))
            blocks += shown * (name in telling)
        text = "Seeds: how many an arm needs for an 80% chance of a verdict, if the gap is real."
        if comparisons.arm_b.nunique() == 1 and comparisons.arm_a.nunique() > 1:
            text = f"Each arm is compared with {names.arm(comparisons.arm_b.iloc[0])}. {text}"
        yield Block("details", blocks and [Block("p", text), *blocks], "Which differences are real")

    def _tuning(self) -> Iterator[Block]:
        if (tuned := notes.tuning(self.found.runs)).empty:
            return
        self._csv("tuning", tuned)
        yield Block("h2", "Tuning")
        shown = tuned.assign(env=tuned.env.map(self.names.task), arm=tuned.arm.map(self.names.arm))
        shown = shown.set_axis(["Task", "Arm", "Key", "Winner", "Among", "Note"], axis=1)
        yield from self._table("tuning", shown, "Chosen on seeds that are not reported here.")
        trials = []
        for (task, arm), runs in self.found.runs.groupby(["task", "arm"], sort=False):
            if (stored := search_figure.notes_of(runs)).search:
                name, draw = (
                    self.folder.name("figures", f"{task}_search_{arm}"),
                    partial(search_figure.trials, runs),
                )
                yield Block("figure", Drawing(name, draw, self.style, len(stored.tuned)))
                for i, trial in enumerate(stored.search["trials"]):
                    values = {key: spell(x) for key, x in trial["values"].items()}
                    scores = {key: trial[key] for key in ("score", "retried", "won")}
                    trials.append({"env": task, "arm": arm, "trial": i, **scores, **values})
        self._csv("search", pd.DataFrame(trials))

    def _csv(self, name: str, table: pd.DataFrame) -> None:
        if len(table):
            self.folder.write(f"{name}.csv", markup.csv(table))

    def _table(self, name: str, table: pd.DataFrame, caption: str) -> Iterator[Block]:
        if len(table):
            self._latex(name, table)
            yield Block("table", table, caption)

    def _latex(self, name: str, table: pd.DataFrame) -> None:
        self.folder.write(f"tables/{self.folder.name('tables', name)}.tex", latex.table(table))

    def _figure(
        self, task: str, picture: Picture, runs: pd.DataFrame, drawn: pd.DataFrame
    ) -> Block:
        plot = gallery.PLOTS[picture.plot]
        scoring = {"metrics": self.found.metrics, "at_step": self.found.at_step}
        options = scoring if "metrics" in inspect.signature(plot).parameters else {}
        some = drawn if picture.where is None else where(runs, picture.where)
        draw = partial(_on_one, plot, some, options | picture.options, picture.ylim)
        name = self.folder.name("figures", f"{task}_{picture.name}")
        style = replace(self.style, smooth=picture.smooth or self.style.smooth)
        drawing = Drawing(name, draw, style, asked_for=picture in self.listed)
        drawing.loads_agents = picture.plot in ("values", "policy")
        return Block("figure", drawing, picture.caption)

    def _with_figures(self, blocks: list[Block], workers: int) -> list[Block]:
        """Draws them, and leaves out those that have no data."""
        wanted = [x.content for x in markup.each_block(blocks) if x.kind == "figure"]
        wanted += [each.narrow for each in wanted if each.narrow]
        said = dict(zip(wanted, draw_all(wanted, self.folder.path / "figures", workers)))
        for drawing in (each for each in wanted if isinstance(said[each], str)):
            for suffix in "png", "pdf":
                self.folder.claim(f"figures/{drawing.name}.{suffix}")
        return list(_settled(blocks, said))


def _settled(blocks: Sequence[Block], said: dict[Drawing, str | NothingToDraw]) -> Iterator[Block]:
    for block in blocks:
        if block.kind == "details":
            if inner := list(_settled(block.content, said)):
                yield block._replace(content=inner)
        elif block.kind != "figure":
            yield block
        elif isinstance(text := said[block.content], str):
            yield block._replace(caption=f"{block.caption.strip()} {text}".strip())
        elif block.content.asked_for:
            yield Block("p", f"The figure {block.content.name} is left out: {text}.")


def _on_one(
    plot: Callable[..., Any],
    runs: pd.DataFrame,
    options: dict[str, Any],
    ylim: tuple[float, float] | None,
    axes: list[Axes],
    style: Style,
) -> Drawn:
    if runs.empty:
        raise NothingToDraw("no runs match its filters")
    drawn = inspect.unwrap(plot)(runs, ax=axes[0], style=style, **options)
    if ylim:
        axes[0].set_ylim(ylim)
    return drawn
