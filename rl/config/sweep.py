"""Expands a command's words, and the named sweep among them, into checked configs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hydra.types import RunMode

from rl.config import hydra_keys, schema
from rl.config.choice import Choice, Chooser, Tasks
from rl.config.compose import Composer
from rl.config.expansion import Expansion
from rl.config.precedence import Base
from rl.config.search import Space
from rl.config.sweep_file import ArmEntry, read_sweep, words_in
from rl.config.tuning import Tuning
from rl.config.words import MAX_RUNS, Word, parse
from rl.errors import InputError


@dataclass
class Request[T: Tasks]:
    choices: list[Choice]
    trials: list[Choice]  # those with a grid again, on the tuning seeds
    settings: schema.Settings
    composer: Composer
    tasks: T
    base: Base  # the first that was composed, for Hydra's own keys
    tuning: Tuning
    spaces: list[Space]  # to search. Each has a sample among the choices
    sweep: str | None

    def by_study(self) -> Iterator[Request[T]]:
        """An interpolation may send the arms to several studies."""
        groups: dict[str, tuple[list[Choice], list[Choice]]] = defaultdict(lambda: ([], []))
        for i, some in enumerate((self.choices, self.trials)):
            for choice in some:
                groups[repr(choice.settings | {"note": None, "tags": None})][i].append(choice)
        for choices, trials in groups.values():
            settings = _settings((choices or trials)[0], self.sweep)
            own = set(map(id, choices))
            spaces = [space for space in self.spaces if id(space.sample) in own]
            yield replace(self, choices=choices, trials=trials, settings=settings, spaces=spaces)


def expand[T: Tasks](
    texts: Sequence[str], composer: Composer, tasks: T, multirun: bool = True, strict: bool = True
) -> Request[T]:
    """`strict` refuses a key that changes none of the arms."""
    typed = [parse(text) for text in texts]
    composer.hydra_words = _hydra_words(typed)
    name, sweep = read_sweep(typed, composer)
    shared = words_in(sweep.overrides)
    composer.hydra_words = _hydra_words(shared + typed)
    for word in shared + typed:
        if word.key == "hydra/launcher" and word.values[0] not in composer.options(word.key):
            raise InputError(f"{word.text} is not installed; Slurm's is in the extra `slurm`")
    shared, typed = (
        [word for word in words if not word.is_hydras and word.key != "sweep"]
        for words in (shared, typed)
    )
    entries = [(arm, ArmEntry(x) if isinstance(x, str) else x) for arm, x in sweep.arms.items()]
    entries = entries or [("", ArmEntry())]
    tune = sweep.tune
    grids = [words_in(f"{tune.grid} {tune.search} {x.tune}", not tune.grid) for _, x in entries]
    searching = bool(tune.search) or any(word.interval for grid in grids for word in grid)
    expansion = Expansion(composer, Chooser(tasks), tune.seeds, searching)

    first = expansion.groups([*shared, *words_in(entries[0][1].overrides), *typed])
    base = composer.compose([picks[0] for picks in first])
    if multirun or (base.hydra["mode"] and base.composed().hydra.mode == RunMode.MULTIRUN):
        params = base.composed().hydra.sweeper.params if base.hydra["sweeper"]["params"] else {}
        shared = [parse(f"{key}={value}") for key, value in params.items()] + shared
    elif swept := next((word for word in typed if word.is_sweep), None):
        raise InputError(f"{swept.text} is a sweep: add -m. If you meant one list, write it in [ ]")
    for (arm, entry), grid in zip(entries, grids):
        expansion.add(arm, shared, words_in(entry.overrides), grid, typed)
    # The command may leave out the agent or task that a key in the sweep's file is meant for.
    narrowed = any(word.key.startswith(("agent", "env")) for word in typed)
    expansion.refuse_unknown([word.key for word in typed] if narrowed else list(expansion.used))
    if strict:
        expansion.refuse_ignored([word.key for word in typed] if narrowed else None)

    choices, trials, spaces = expansion.choices, expansion.trials, expansion.spaces
    tune.check(searching, {seed for choice in choices if choice.grid for seed in choice.seeds})
    if len(spaces) * tune.trials * len(tune.seeds) > MAX_RUNS:
        raise InputError(f"a search is limited to {MAX_RUNS:,} runs")
    settings = _settings(choices[0], name)
    return Request(choices, trials, settings, composer, tasks, base, tune, spaces, name)


def _settings(choice: Choice, sweep: str | None) -> schema.Settings:
    settings = schema.settings(choice.settings)
    settings.study = settings.study or sweep or "default"
    return settings


def _hydra_words(words: list[Word]) -> list[str]:
    for word in words:
        if word.is_hydras:
            hydra_keys.check(word.key, word.values[0])
    return [word.text for word in words if word.is_hydras]
