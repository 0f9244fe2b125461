"""What makes runs the same: an arm's key, its version, and how a stored run differs."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from rl.config import schema
from rl.config.tree import Config, flatten, is_within, spell
from rl.origin import reads, sources
from rl.store import migration
from rl.store.arms import Study
from rl.store.files import Record
from rl.store.names import to_stored

if TYPE_CHECKING:
    from rl.config.choice import Choice


def digest(value: Any, length: int) -> str:
    return sources.digest(json.dumps(value, sort_keys=True))[:length]


def stored(config: Config) -> Config:
    """Flat, with stable names and without the seed."""
    return {key: value for key, value in flatten(to_stored(config)).items() if key != "seed"}


def template(choice: Choice) -> Config:
    """The config as it was asked for, whatever the seed and the task's files make of it."""
    return stored(choice.config) | dict.fromkeys(choice.fitted, "auto") | choice.by_seed


def untuned(choice: Choice) -> Config:
    return {key: value for key, value in template(choice).items() if not choice.tunes(key)}


def essence(flat: Config, config: Config) -> Config:
    """Without the keys at their factory's default, which a config may as well leave out."""
    defaults = _defaults(config["env"]["_target_"], config["agent"]["_target_"])
    return {key: x for key, x in flat.items() if key not in defaults or defaults[key] != x}


@cache
def _defaults(env: str, agent: str) -> Config:
    found = {}
    for group, target in ("env", env), ("agent", agent):
        for name, key in schema.keys_of(target).items():
            if key.default is not key.empty:
                found[f"{group}.{name}"] = msgspec.to_builtins(key.default, enc_hook=repr)
    return stored(found)


class Forerunners:
    """Finds an arm that is stored under another key, because it lacks keys that came later."""

    def __init__(self, study: Study, taken: set[str]) -> None:
        self.folders = {key: study.folders[key] for key in study.folders.keys() - taken}
        self.indexes: dict[Any, dict[Any, list[str]]] = {}
        self.found: set[str] = set()

    def take(self, choice: Choice, tuned: bool, as_then: bool) -> list[str]:
        """The keys of stored arms with its config, or with what 0.1.0 made of its command."""
        if not self.folders or choice.by_seed:
            return []
        config, flat = choice.config, stored(choice.config)
        loose = (*choice.ignored, *(choice.grid if tuned else ()))

        def mark(flat: Config) -> Any:
            items = essence(flat, config).items()
            return frozenset((key, spell(x)) for key, x in items if not is_within(key, loose))

        kind = config["env"]["_target_"], config["agent"]["_target_"], loose, tuned, as_then
        if kind not in self.indexes:
            index = self.indexes[kind] = defaultdict[Any, list[str]](list)
            for key, folders in self.folders.items():
                folder = min(folders, key=lambda each: bool(each.notes.key))  # not one it took over
                record = folder.sample
                first = record and record["format"] == 1
                if (
                    record
                    and bool(folder.notes.tuned) == tuned
                    and (first or not (as_then or loose))
                ):
                    index[mark(stored(record["config"]))].append(key)
        unfitted = {key.removeprefix("env.budget."): x for key, x in choice.unfitted.items()}
        unfitted = {key: x for key, x in unfitted.items() if key in choice.fitted}
        sought = migration.first_configs(flat, unfitted) if as_then else [flat]
        keys = {key for each in sought for key in self.indexes[kind].get(mark(each), ())}
        keys -= self.found
        self.found |= keys
        return sorted(keys)


def changes(then: Record, now: Record, code: sources.Code) -> Iterator[str]:
    """What differs between two records of one arm, in words. `code` is today's."""
    before, after = then["libraries"], now["libraries"]
    for name in sorted(before.keys() & after.keys()):
        if before[name] != after[name]:
            yield f"{name} was {before[name]} and is now {after[name]}"
    ours = []
    if then["sources"].get("__main__") != now["sources"].get("__main__") and then["format"] > 1:
        yield _script(now)
    for name in sorted(code.digests):
        known = name in then["sources"]
        if known and not migration.is_edited(then, name, code):
            continue
        if sources.is_ours(name):
            ours.append(f"{name.replace('.', '/')}.py")
        else:
            yield f"{reads.nearby(code.files[name])} {'changed' if known else 'is now imported'}"
    if ours and then["format"] < now["format"]:
        yield "they were made by an earlier release of tdlab"
    elif ours:
        yield f"tdlab's {', '.join(ours[:3])}{' and more' * (len(ours) > 3)} changed"
    flat = flatten(now["config"])
    by_seed = now.get("by_seed", {})
    for key, found in now["inputs"].items():
        if then["inputs"].get(key) != found and key not in by_seed:
            yield f"{flat[key]} changed"
    for path, found in now["data"].items():
        if then["format"] > 1 and found not in then["data"].values() and not by_seed:
            yield f"{path} {'changed' if path in then['data'] else 'is now read'}"
    old = flatten(then["config"])
    for key in sorted(old.keys() & flat.keys() - {"seed", *by_seed}):
        if spell(old[key]) != spell(flat[key]):
            yield f"{key} was {spell(old[key])} and is now {spell(flat[key])}"


def edited_files(then: Record, but: Collection[str]) -> list[str]:
    """The data files that a stored run read, and that hold something else now."""
    digests = {path: found for path, found in then["data"].items() if path not in but}
    return [path for path, found in digests.items() if reads.digest(Path(path)) not in (found, "")]


def _script(record: Record) -> str:
    id = record["config"]["env"].get("id")
    return f"your script, or the registration of {id}, changed" if id else "your script changed"
