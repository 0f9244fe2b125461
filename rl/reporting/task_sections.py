"""Each task's own section of a report, with its details folded away."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from rl.analysis.metrics import METRICS
from rl.analysis.stats import ENOUGH_SEEDS
from rl.reporting import gallery, sections
from rl.reporting.drawing import Drawing, on_one
from rl.reporting.evidence import Evidence
from rl.reporting.folder import Folder
from rl.reporting.gallery import MAX_DRAWN, Picture, where
from rl.reporting.markup import Block, number
from rl.reporting.names import MEANINGS, listing, lower
from rl.reporting.style import Style


def _limits(runs: pd.DataFrame, metrics: list[str]) -> Iterator[str]:
    """Of what the metrics can show."""
    counts = runs.get("eval.episodes", pd.Series()).dropna().unique()
    if len(counts) == 1 and "final_return" in metrics:
        yield (
            f"Each evaluation has eval.episodes={counts[0]:.0f}. If the task is random, a greedy "
            "return also holds the luck of those episodes."
        )
    floor = runs.get("task.regret_floor", pd.Series()).max()
    if floor > 0 and {"final_regret", "mean_regret"} & {*metrics}:
        yield f"Q* ignores the time limit, so even its own policy has a regret of {floor:.2g}."


@dataclass
class TaskSections:
    found: Evidence
    listed: list[Picture]  # by the experiment
    effects: pd.DataFrame
    style: Style
    x: str | None
    folder: Folder

    def of(self, task: str, runs: pd.DataFrame) -> Iterator[Block]:
        found, drawn = self.found, self.found.best(task, MAX_DRAWN)
        yield Block("h2", self.found.names.task(task))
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
        found, names = self.found, self.found.names
        summary = found.summary[found.summary.env == task]
        if (inside := summary.arm.isin(found.compared.arm.unique())).any():
            summary = summary[inside]
        summary = summary.assign(cell=sections.means(summary))
        for name, table in sections.metric_tables(summary, names):
            self.folder.latex(f"{task}_{name}", table)
        every = list(summary.metric.unique())
        telling = [name for name in every if (task, name) not in found.ties]
        means = list(sections.summary_tables(summary, telling or every[:1], names))
        blocks = [*self.folder.table(f"{task}_summary", means[0], sections.MEANS)] if means else []
        blocks = [*blocks, *(Block("table", table) for table in means[1:])] if telling else []
        meanings = [f"{names.metric(x)}: {MEANINGS[x]}." for x in telling if x in MEANINGS]
        meanings += _limits(found.runs[found.runs.task == task], telling)
        blocks += [Block("list", meanings)] * bool(meanings)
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
            caption = "Main effects (on minus off) and their interaction"
            caption += ", with uncorrected 95% confidence intervals." if enough else "."
            blocks += self.folder.table(
                f"{task}_effects", sections.effects_table(effects, names, enough), caption
            )
        yield Block("details", blocks, "All metrics")

        comparisons, blocks = found.comparisons[found.comparisons.env == task], []
        added = [
            name
            for name in found.metrics
            if name not in METRICS or name in found.experiment.metrics
        ]
        differing = comparisons.metric[comparisons.found.astype(bool)]
        leading = dict.fromkeys([found.headline, *sections.LEADING, *added, *differing])
        for name, table in sections.comparison_tables(comparisons, leading, names):
            shown = list(
                self.folder.table(f"{task}_compare_{name}", table, f"{names.metric(name)}.")
            )
            blocks += shown * (name in telling)
        text = (
            "p (Holm) is the p-value, corrected for the number of pairs. Seeds needed: the seeds "
            "per arm for an 80% chance to detect the gap, if it is real."
        )
        if comparisons.arm_b.nunique() == 1 and comparisons.arm_a.nunique() > 1:
            text = f"Each arm is compared with {names.arm(comparisons.arm_b.iloc[0])}. {text}"
        yield Block("details", blocks and [Block("p", text), *blocks], "Which differences are real")

    def _figure(
        self, task: str, picture: Picture, runs: pd.DataFrame, drawn: pd.DataFrame
    ) -> Block:
        plot = gallery.PLOTS[picture.plot]
        scoring = {"metrics": self.found.metrics, "at_step": self.found.at_step}
        options = scoring if "metrics" in inspect.signature(plot).parameters else {}
        some = drawn if picture.where is None else where(runs, picture.where)
        draw = partial(on_one, plot, some, options | picture.options, picture.ylim)
        name = self.folder.name("figures", f"{task}_{picture.name}")
        style = replace(self.style, smooth=picture.smooth or self.style.smooth)
        drawing = Drawing(name, draw, style, asked_for=picture in self.listed)
        drawing.loads_agents = picture.plot in ("values", "policy")
        return Block("figure", drawing, picture.caption)
