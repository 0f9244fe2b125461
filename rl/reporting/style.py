"""How figures look, and what arms are called in a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import pandas as pd

from rl.analysis.stats import Band
from rl.errors import InputError, unknown
from rl.reporting import fonts
from rl.reporting.names import Names

# Okabe and Ito's colours, then Tol's; the dashes keep neighbours apart in any light.
COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
    "#888888",
    "#44AA99",
]
DASHES = ["-", "--", ":", "-."]


@dataclass(frozen=True)
class Style:
    width: float = 6.4  # inches
    font: str = "DejaVu Sans"
    font_size: float = 9.0
    names: Mapping[str, str] = field(default_factory=dict)  # for arms, tasks and metrics
    order: Sequence[str] = ()  # labels or names; other arms follow
    smooth: int | None = None  # points in a trailing mean; by default, to suit an episode curve
    band: Band | None = None  # by default the seeds themselves, and from ten a bootstrap

    def __post_init__(self) -> None:
        sized = 2 <= self.width <= 40 and 4 <= self.font_size <= 40
        if not sized or (self.smooth is not None and self.smooth < 1):
            raise InputError(
                "give a width of 2 to 40, a font size of 4 to 40, and smooth of 1 or more"
            )
        if self.band not in (None, *get_args(Band)):
            raise unknown("band", str(self.band), get_args(Band))
        fonts.check(self.font)

    @property
    def shown(self) -> Names:
        return Names(self.names)

    def by_label(self, labels: Mapping[str, str]) -> Style:
        """An arm may have been given as a report shows it."""
        names = {labels.get(arm, arm): name for arm, name in self.names.items()}
        return replace(self, names=names, order=[labels.get(arm, arm) for arm in self.order])

    def arrange(self, runs: pd.DataFrame) -> tuple[pd.DataFrame, Style]:
        """The runs with their arms renamed and in order, and the style that is left to apply."""
        renamed = {arm: self.names[arm] for arm in runs.arm.unique() if arm in self.names}
        left = {label: name for label, name in self.names.items() if label not in renamed}
        rest = replace(self, names=left | {name: name for name in renamed.values()}, order=())
        runs = runs.assign(arm=runs.arm.map(lambda arm: self.names.get(arm, arm)))
        place = {self.names.get(arm, arm): i for i, arm in enumerate(self.order)}
        places = runs.arm.map(place).fillna(len(place)).to_numpy(float)
        return runs.iloc[places.argsort(kind="stable")], rest

    def check(self, labels: Sequence[str], others: Sequence[str]) -> None:
        """`labels` are the arms', and `others` those of tasks and metrics."""
        for name in [*(self.names.keys() - set(others)), *self.order]:
            if name not in labels and (name in self.names or name not in self.names.values()):
                raise unknown("arm, task or metric", name, [*labels, *others])
        renamed = {self.names.get(label, label) for label in labels}
        if len(renamed) < len(set(labels)):
            raise InputError("two arms cannot share a name")


def look(index: int) -> dict[str, Any]:
    dash = DASHES[(index // 6 + index // len(COLOURS)) % len(DASHES)]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dash}
