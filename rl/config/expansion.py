"""From an arm's words to a checked config for each combination of their values."""

import math
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import product
from typing import Any

from hydra.core.override_parser.types import Glob

from rl.config import edits, schema
from rl.config.choice import SETTINGS, Choice, Chooser
from rl.config.compose import Composer, Pick
from rl.config.labels import is_task_key
from rl.config.precedence import Base
from rl.config.search import Space
from rl.config.tree import Config, flatten, is_within
from rl.config.words import MAX_RUNS, Word
from rl.errors import InputError, unknown

MAX_ARMS = 100_000
# Mistakes for which the nearest name would mislead.
HINTS = {
    "seeds": "give several as -m seed='range(30)'",
    "agent.learning_rate": "the learning rate is agent.lr",
    "agent.alpha": "the learning rate is agent.lr",
    "agent.gamma": "the discount is env.gamma",
    "env.map": "add env=grid",
    "env.file": "add env=mdp",
    "env.id": "add env=gym",
}
FAMILIES = {
    "dqn": "rl.agents.deep.config.dqn",
    "pqn": "rl.agents.deep.pqn_config.pqn",
    "tabular agents": "rl.agents.tabular.sarsa.sarsa",
}


class Expansion:
    def __init__(
        self, composer: Composer, chooser: Chooser, tuning_seeds: list[Any], searching: bool
    ) -> None:
        self.searching = searching
        self.spaces: list[Space] = []
        self.probes: list[Choice] = []  # of the spaces
        self.composer, self.chooser, self.tuning_seeds = composer, chooser, tuning_seeds
        self.choices: list[Choice] = []
        self.trials: list[Choice] = []
        self.runs = 0
        self.used: dict[str, bool] = {}
        self.targets: dict[str, set[str]] = defaultdict(set)  # the keys that each word has set
        self.known: set[str] = {"env", "agent", "sweep"}

    def groups(self, words: list[Word]) -> list[list[Pick]]:
        last = {word.key: word for word in words if self._is_group(word)}
        return [self.composer.picks(word) for word in last.values()]

    def _is_group(self, word: Word) -> bool:
        first = word.values[0]
        return not isinstance(first, dict) and (
            word.key in ("env", "agent") or self.composer.is_group(word.key)
        )

    def add(
        self, name: str, shared: list[Word], own: list[Word], grid: list[Word], typed: list[Word]
    ) -> None:
        """Later and `only` words win. An arm keeps its name unless the command changes its keys."""
        words = [
            word
            for layer in (shared, own, grid, typed)
            for word in sorted(layer, key=lambda word: word.key.startswith("only."))
        ]
        plain = [word for word in words if not self._is_group(word)]
        for word in grid if self.searching else ():
            if self._is_group(word) or word.key == "seed" or is_task_key(word.key):
                raise InputError(f"{word.key} cannot be searched; sweep it, or make it an arm")
        for picks in product(*self.groups(words)):
            base = self.composer.compose(list(picks))
            self.known |= flatten(base.config).keys()
            active = self._active(base.config, plain)
            tuned = {key: w.values for key, w in active if any(w is each for each in grid)}
            chosen = {pick.group: pick.option for pick in picks}
            searched = [(key, word) for key, word in active if key in tuned and self.searching]
            for choice, is_trial in self._grid(base, active, bool(tuned), searched):
                intact = all(
                    (choice.values | chosen).get(w.key, w.values[0]) in w.values for w in own
                )
                if name and intact and not name.startswith("_"):
                    choice.name, choice.order = name, len(self.choices)
                choice.entry, choice.grid = name, tuned
                (self.trials if is_trial else self.choices).append(choice)

    def _active(self, base: Config, words: list[Word]) -> list[tuple[str, Word]]:
        """The words that apply to one agent and task, each with the key that it sets."""
        active: list[tuple[str, Word]] = []
        for word in words:
            added = [key for key, each in active if each.prefix or isinstance(each.values[0], dict)]
            if key := self._key_in(base, word, added):
                if word.prefix != "~" and not isinstance(word.values[0], dict):  # which would merge
                    active = [(k, each) for k, each in active if k != key or each.prefix == "~"]
                active.append((key, word))
                self.targets[word.key].add(key)
        return active

    def _key_in(self, base: Config, word: Word, added: list[str]) -> str | None:
        if isinstance(word.values[0], Glob):
            raise InputError(f"{word.text}: glob picks among a config group's files")
        self.used.setdefault(word.key, False)
        keys = [word.key]
        if word.key.startswith("only."):
            owner, _, rest = word.key.removeprefix("only.").partition(".")
            groups = [group for group in ("agent", "env") if base[group]["name"] == owner]
            keys = [key for group in groups for key in (f"{group}.{rest}", rest)]
            self.known |= {f"only.{owner}.{key}" for g in groups for key in flatten(base[g])}
        adds = word.prefix.startswith("+") and keys == [word.key] and word.key != "seeds"
        key = next((k for k in keys if edits.has(base, k, adds) or is_within(k, added)), None)
        if key in ("env.name", "agent.name") or (
            key != word.key and key in ("env", "agent", "preset")
        ):
            raise InputError(
                f"{word.key} cannot be set this way; choose with env=, agent= or preset="
            )
        self.used[word.key] |= key is not None
        return key

    def _grid(
        self,
        base: Base,
        active: list[tuple[str, Word]],
        tuned: bool,
        searched: list[tuple[str, Word]],
    ) -> Iterator[tuple[Choice, bool]]:
        seeds = next(
            (word.values for key, word in active if key == "seed" and word.prefix != "~"), []
        )
        active = [(key, word) for key, word in active if key != "seed"]
        for key, word in active:
            if is_within(key, SETTINGS) and word.is_sweep:
                raise InputError(f"{key} takes one value")
        active = [(key, word) for key, word in active if key not in dict(searched)]
        arms = math.prod(len(word.values) for _, word in active)
        self.runs += arms * max(1, len(seeds))
        if len(self.choices) + arms > MAX_ARMS or self.runs > MAX_RUNS:
            raise InputError(f"a sweep is limited to {MAX_ARMS:,} arms and {MAX_RUNS:,} runs")
        for values in product(*(word.values for _, word in active)):
            made = [edits.Edit(k, x, w.prefix == "~") for (k, w), x in zip(active, values)]
            if searched:
                self.spaces.append(space := Space(self.chooser, base, made, seeds))
                space.add(searched)
                self.probes += space.probes()
                space.sample = self.probes[-1]
                yield space.sample, False
                continue
            for is_trial in (False, True)[: 1 + tuned]:
                for choice in self.chooser.choices(
                    base, made, self.tuning_seeds if is_trial else seeds
                ):
                    yield choice, is_trial

    def refuse_unknown(self, keys: list[str]) -> None:
        for key in keys:
            if not self.used.get(key, True):
                hint = HINTS.get(key) or _of_other_agents(key) or self._of_gymnasium(key)
                raise InputError(f"{key}: {hint}") if hint else unknown("key", key, self.known)

    def _of_gymnasium(self, key: str) -> str | None:
        group, _, name = key.partition(".")
        is_slip = get_close_matches(key, self.known, 1, 0.85)
        if group == "env" and "env.kwargs" in self.known and not is_slip:
            return f"there is no such key; a Gymnasium task's own are given as env.kwargs.{name}"
        return None

    def refuse_ignored(self, words: list[str] | None) -> None:
        """A key that is left out of every arm in which it was changed."""
        asked = {
            key for word in (self.targets if words is None else words) for key in self.targets[word]
        }
        every = self.choices + self.probes
        heeded = {key for choice in every for key in choice.changed}
        for key, reason in self.choices[0].dead.items():
            if all(key in choice.dead for choice in self.choices):
                raise InputError(f"{key}, in your config file, would change nothing: {reason}")
        for choice in every:
            for key, reason in choice.ignored.items():
                if key not in heeded and is_within(key, asked):
                    raise InputError(f"{key} would change nothing: {reason}")


def _of_other_agents(key: str) -> str | None:
    """A key that is spelled right needs no nearest name."""
    group, _, name = key.partition(".")
    owners = [
        x for x, target in FAMILIES.items() if group == "agent" and name in schema.keys_of(target)
    ]
    return f"it is a key of {' and '.join(owners)}, and of no agent here" if owners else None
