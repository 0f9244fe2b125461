"""A command's words, in Hydra's override grammar."""

import math
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override
from hydra.errors import HydraException

from rl.config.tree import split_tags
from rl.errors import InputError

MAX_RUNS = 1_000_000
TEXT_KEYS = {"out", "study", "note", "init_from", "env.map", "env.file"}
_PARSER = OverridesParser.create()


class Interval(NamedTuple):
    low: float
    high: float
    log: bool


class Word(NamedTuple):
    """One override."""

    prefix: str  # +, ++ or ~, if any
    key: str
    values: list[Any]  # for a glob, one Glob
    text: str
    interval: Interval | None = None  # for a search; `values` are then its two ends

    @property
    def is_sweep(self) -> bool:
        return len(self.values) > 1 or isinstance(self.values[0], Glob)

    @property
    def is_hydras(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))


def parse(text: str, searching: bool = False) -> Word:
    left, equals, raw = text.partition("=")
    key = left.lstrip("+~")
    prefix = left.removesuffix(key)
    if not equals and prefix != "~":
        raise InputError(f"cannot read '{text}': write key=value")
    if key == "tags" and raw != "null" and "${" not in raw and prefix != "~":
        return Word(prefix, key, [split_tags(raw)], text)
    try:
        override = (_override.__wrapped__ if "shuffle" in text else _override)(text)
    except HydraException:
        if key in TEXT_KEYS:  # a path may hold characters that the grammar lacks
            return Word(prefix, key, [raw], text)
        raise InputError(
            f"cannot read '{text}'; write a sweep as a,b or 'range(30)', a list as '[1,2]', "
            """and text as '"text"'"""
        ) from None
    values: list[Any]
    if not override.is_sweep_override():
        values = [override.value()]
        if key in TEXT_KEYS and not isinstance(values[0], str | None):
            values = [raw]
    elif key == "note":  # a sentence may have a comma
        values = [raw]
    elif isinstance(sweep := override._value, IntervalSweep):
        return Word(prefix, key, [sweep.start, sweep.end], text, _interval(sweep, text, searching))
    elif isinstance(override._value, Glob):
        values = [override._value]
    elif override.is_choice_sweep() or override.is_range_sweep():
        values = list(islice(override.sweep_iterator(Override._convert_value), MAX_RUNS + 1))
        if override.is_range_sweep():  # so that 0.1 + 0.2 is the 0.3 that the user would type
            digits = 13 - math.floor(math.log10(max(map(abs, values), default=0) or 1))
            values = [round(x, digits) + 0 for x in values]
    else:
        raise InputError(f"'{text}': a sweep is a list of values or a range")
    if not 0 < len(values) <= MAX_RUNS:
        raise InputError(f"'{text}' must give between 1 and {MAX_RUNS:,} values")
    return Word(prefix, key, values, text)


@lru_cache(maxsize=256)
def _override(text: str) -> Override:
    return _PARSER.parse_overrides([text])[0]


def _interval(sweep: Any, text: str, searching: bool) -> Interval:
    if not searching:
        raise InputError(f"'{text}': an interval belongs in `tune: search:` of a sweep's file")
    if strange := sweep.tags - {"log"}:
        raise InputError(f"'{text}': the only tag is log, not {min(strange)}")
    if not (0 if sweep.tags else -math.inf) < sweep.start < sweep.end < math.inf:
        above = " and above 0" * bool(sweep.tags)
        raise InputError(f"'{text}': an interval's start must be below its end{above}")
    return Interval(sweep.start, sweep.end, bool(sweep.tags))
