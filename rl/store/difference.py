"""How two stored runs or arms differ."""

from pathlib import Path
from typing import Any

from rl.config.tree import flatten, spell
from rl.errors import InputError
from rl.store import files, filters
from rl.store.names import to_stored

COLUMNS = "kind", "name", "a", "b"
_KINDS = {
    "inputs": "file",
    "data": "file",
    "sources": "code",
    "commits": "commit",
    "libraries": "library",
}


def differences(a: str, b: str, root: str = "runs") -> list[tuple[str, str, str, str]]:
    """Each side is the folder of a run or an arm, or filters that pick one arm below `root`."""
    (first, one), (second, other) = _record(a, root), _record(b, root)
    sides = [_facts(record, one and other) for record in (first, second)]
    found = []
    for key in dict.fromkeys([*sides[0], *sides[1]]):
        x, y = (spell(side[key]) if key in side else "" for side in sides)
        # Other agents import other modules, which says nothing that their names do not.
        if x != y and ((x and y) or key[0] not in ("code", "library", "commit")):
            found.append((*key, *(each[:12] if key[0] == "commit" else each for each in (x, y))))
    own = [
        sorted(x["sources"].keys() - y["sources"].keys())
        for x, y in ((first, second), (second, first))
    ]
    users = [", ".join(name for name in names if not name.startswith("rl.")) for names in own]
    found += [("code", "own modules", *users)] * any(users)
    order = ["config", *dict.fromkeys(_KINDS.values())]
    return sorted(found, key=lambda row: order.index(row[0]))  # type: ignore[arg-type]


def _facts(record: files.Record, with_seed: bool) -> dict[tuple[str, str], Any]:
    config = flatten(to_stored(record["config"]))
    facts = {("config", key): x for key, x in config.items() if with_seed or key != "seed"}
    for field, kind in _KINDS.items():
        facts |= {(kind, name): value for name, value in record.get(field, {}).items()}
    return facts


def _record(text: str, root: str) -> tuple[files.Record, bool]:
    """That of one of its runs, and whether there is only the one."""
    filters.require_one_arm(rows := filters.named(text, root), f"'{text}'")
    if not (
        record := next(filter(None, (files.readable_record(Path(x["path"])) for x in rows)), {})
    ):
        raise InputError(f"'{text}' has no run whose record can be read")
    return record, len(rows) == 1
