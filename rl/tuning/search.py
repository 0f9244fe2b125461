"""Searches settings with Optuna.

Trials are asked for in rounds of a fixed size, from a seeded sampler. So a search depends on
neither the workers nor the order in which runs end, and a repeat replays the stored runs.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rl.config.choice import Choice
from rl.config.search import Space
from rl.config.tree import Config
from rl.config.tuning import Tuning
from rl.config.words import Interval
from rl.errors import InputError
from rl.planning.arm import Entry
from rl.planning.identity import digest, template
from rl.runner.progress import LINE_SECONDS
from rl.tuning.grid import on_edge
from rl.tuning.score import Score, score

EDGE = 0.05  # of an interval, at either end
# TPE would never try an interval's very ends, where the best value often is, as with ε = 0. So it
# samples this much beyond each, which counts as the end.
OVERHANG = 0.25
RANDOM_TRIALS = 10  # that TPE begins with
Plan = Callable[[list[Choice]], list[Entry]]
Train = Callable[[list[Entry]], bool]  # whether the runs are now there


@dataclass
class Trial:
    values: Config
    asked: Any  # Optuna's own
    score: Score | None = None  # None if the values do not go together
    retried: Score | None = None  # on new seeds, if it was a finalist
    error: str = ""


class Search:
    """Of one arm on one task."""

    def __init__(self, space: Space, tuning: Tuning) -> None:
        try:
            import optuna
        except ImportError:
            raise InputError("a search needs Optuna, which `pip install optuna` installs") from None
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space, self.trials, seed = space, list[Trial](), tuning.seeds[0] % 2**32
        self.overhang = OVERHANG * (tuning.sampler == "tpe")
        sampler: Any = optuna.samplers.RandomSampler(seed)
        if tuning.sampler == "tpe":
            options: Any = {"multivariate": True, "constant_liar": True, "seed": seed}
            with warnings.catch_warnings(
                category=optuna.exceptions.ExperimentalWarning, action="ignore"
            ):
                sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, **options)
        self.study = optuna.create_study(sampler=sampler)

    def ask(self) -> Trial:
        asked = self.study.ask()
        values = {key: _suggest(asked, key, x, self.overhang) for key, x in self.space.keys.items()}
        self.trials.append(Trial(values, asked))
        return self.trials[-1]

    def tell(self, trial: Trial) -> None:
        usable = trial.score and not trial.score.diverged
        self.study.tell(trial.asked, trial.score.loss if trial.score and usable else math.inf)

    def finalists(self, n: int) -> list[Trial]:
        scored = [(trial.score.rank, i) for i, trial in enumerate(self.trials) if trial.score]
        if not any(trial.score and trial.score.mean is not None for trial in self.trials):
            cause = self.trials[0].error or "each run diverged or raised an error"
            raise InputError(f"no trial of the search has a score: {cause}")
        distinct: dict[str, Trial] = {}
        for _, i in sorted(scored):
            distinct.setdefault(repr(self.trials[i].values), self.trials[i])
        return list(distinct.values())[:n]

    def notes(self, winner: Trial, metric: str) -> dict[str, Any]:
        """What the report says of it."""
        tuned = {key: _finding(x, winner.values[key]) for key, x in self.space.keys.items()}
        trials = [
            {
                "values": trial.values,
                "score": trial.score.mean if trial.score and not trial.score.diverged else None,
                "retried": trial.retried and trial.retried.mean,
                "won": trial is winner,
            }
            for trial in self.trials
        ]
        return {"tuned": tuned, "search": {"metric": metric, "trials": trials}}


def run(
    spaces: Sequence[Space], tuning: Tuning, plan: Plan, train: Train
) -> list[tuple[list[Choice], dict[str, Any]]]:
    """Each arm's winner on the sweep's own seeds, with its notes. Empty if `train` stops it."""
    searches, shown = [Search(space, tuning) for space in spaces], time.monotonic()

    def judge(some: list[tuple[Search, Trial]], seeds: list[int]) -> list[Score | None] | None:
        entries = _planned(some, seeds, plan)
        if not train(list({id(entry): entry for entry in entries if entry}.values())):
            return None
        return [score(entry, tuning.metric, may_raise=True) if entry else None for entry in entries]

    for size in _rounds(tuning):
        asked = [(search, search.ask()) for search in searches for _ in range(size)]
        if (scores := judge(asked, tuning.seeds)) is None:
            return []
        for (search, trial), found in zip(asked, scores):
            trial.score = found
            search.tell(trial)
        if time.monotonic() - shown > LINE_SECONDS:
            done, shown = len(searches[0].trials), time.monotonic()
            print(f"Search: {done} of {tuning.trials} trials for each arm", file=sys.stderr)
    best = [(search, x) for search in searches for x in search.finalists(tuning.finalists)]
    if (scores := judge(best, tuning.final_seeds)) is None:
        return []
    for (_, trial), found in zip(best, scores):
        trial.retried = found
    results = []
    for search in searches:  # of equals, the one that did best at first
        retried = [(x.retried.rank, x) for each, x in best if each is search and x.retried]
        winner = min(retried, key=lambda pair: pair[0])[1]
        results.append(
            (search.space.choices(winner.values, None), search.notes(winner, tuning.metric))
        )
    return results


def _rounds(tuning: Tuning) -> list[int]:
    """Random trials need no results, so they all go at once."""
    first = min(tuning.trials, RANDOM_TRIALS) if tuning.sampler == "tpe" else tuning.trials
    starts = range(first, tuning.trials, tuning.parallel)
    return [first, *(min(tuning.parallel, tuning.trials - start) for start in starts)]


def _planned(some: list[tuple[Search, Trial]], seeds: list[int], plan: Plan) -> list[Entry | None]:
    """None for a trial whose values do not go together."""
    known: dict[str, Entry] = {}
    entries: list[Entry | None] = []
    for search, trial in some:
        try:
            choices = search.space.choices(trial.values, seeds)
            if (key := digest(template(choices[0]), 16)) not in known:
                known[key] = plan(choices)[0]
            entries.append(known[key])
        except InputError as error:
            trial.error = str(error)
            entries.append(None)
    return entries


def _suggest(asked: Any, key: str, among: Interval | list[Any], overhang: float) -> Any:
    if not isinstance(among, Interval):
        return among[asked.suggest_categorical(key, range(len(among)))]
    low, high, log = among
    half = 0.5 * isinstance(low, int)  # so that each whole number has its share
    start, stop = (math.log(x) if log else x for x in (low - half, high + half))
    place = start + (stop - start) * asked.suggest_float(key, -overhang, 1 + overhang)
    value = min(max(math.exp(place) if log else place, low), high)
    if half:
        return round(value)
    # Few enough digits to read in a label, and enough to tell hundreds of values apart.
    scale = min(value, high - low) if log else high - low
    return min(max(round(value, 2 - math.floor(math.log10(scale))), low), high)


def _finding(among: Interval | list[Any], value: Any) -> dict[str, Any]:
    if not isinstance(among, Interval):
        return {"value": value, "grid": among, "edge": len(among) > 2 and on_edge(value, among)}
    low, high, at = (math.log(x) if among.log else x for x in (among.low, among.high, value))
    edge = not EDGE < (at - low) / (high - low) < 1 - EDGE
    return {
        "value": value,
        "grid": among[:2],
        "edge": edge,
        "scale": "log" if among.log else "linear",
    }
