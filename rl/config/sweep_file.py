"""A named sweep's file."""

import re
import shlex

import msgspec
import yaml

from rl.config.compose import Composer
from rl.config.tuning import Tuning
from rl.config.words import Word, parse
from rl.errors import InputError


class ArmEntry(msgspec.Struct, forbid_unknown_fields=True):
    overrides: str = ""
    tune: str = ""


class SweepFile(msgspec.Struct, forbid_unknown_fields=True):
    overrides: str = ""
    arms: dict[str, str | ArmEntry] = {}
    tune: Tuning = msgspec.field(default_factory=Tuning)


def read_sweep(words: list[Word], composer: Composer) -> tuple[str | None, SweepFile]:
    word = next((word for word in reversed(words) if word.key == "sweep"), None)
    if word and word.is_sweep:
        raise InputError("give one sweep at a time")
    if word is None or word.values[0] is None:
        return None, SweepFile()
    path = composer.find("sweep", word.values[0])
    try:  # as text throughout, so that an arm may be called `no` or `0.1`
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)
        return path.stem, msgspec.convert(content, SweepFile, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def words_in(text: str, searching: bool = False) -> list[Word]:
    if searching:  # as Hydra's own docs write an interval
        text = re.sub(r"(?<=[,(])\s+|\s+(?=\))", "", text)
    try:
        return [parse(word, searching) for word in shlex.split(text)]
    except ValueError as error:
        raise InputError(f"in the sweep's file: {error}") from None
