"""What a search may set in one arm on one task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from rl.config.choice import Choice, Chooser
from rl.config.edits import Edit
from rl.config.precedence import Base
from rl.config.tree import Config, flatten
from rl.config.words import Interval, Word


@dataclass(eq=False)
class Space:
    chooser: Chooser
    base: Base
    fixed: list[Edit]
    seeds: list[Any]  # the sweep's own
    keys: dict[str, Interval | list[Any]] = field(default_factory=dict)
    sample: Choice | None = None  # which has the arm's name

    @property
    def _first(self) -> Config:
        return {key: among[0] for key, among in self.keys.items()}

    def add(self, words: Sequence[tuple[str, Word]]) -> None:
        """An interval holds whole numbers if its key does."""
        for key, word in words:
            self.keys[key] = word.interval or word.values
        checked = flatten(self.choices(self._first, None)[0].config)
        for key, among in self.keys.items():
            if isinstance(among, Interval):
                whole = type(checked.get(key)) is int and among.high % 1 == 0
                kind = int if whole or isinstance(among.high, int) else float
                self.keys[key] = Interval(kind(among.low), kind(among.high), among.log)

    def probes(self) -> Iterator[Choice]:
        """Each listed value and each interval's ends, so that a wrong one is refused at once."""
        for key, among in self.keys.items():
            for value in among[:2] if isinstance(among, Interval) else among:
                yield self.choices(self._first | {key: value}, None)[0]

    def choices(self, values: Config, seeds: list[int] | None) -> list[Choice]:
        """On these seeds, or else on the sweep's own."""
        made = [*self.fixed, *(Edit(key, value) for key, value in values.items())]
        choices = list(self.chooser.choices(self.base, made, seeds or self.seeds))
        for choice in choices:
            choice.grid = {key: list(among[:2]) for key, among in self.keys.items()}
            if sample := self.sample:
                choice.entry, choice.name, choice.order = sample.entry, sample.name, sample.order
        return choices
