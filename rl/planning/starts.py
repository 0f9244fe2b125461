"""Which stored run each seed of an arm starts from, under `init_from`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rl.config.tree import Config
from rl.errors import InputError
from rl.store import filters
from rl.store.catalog import Row


class Starts(NamedTuple):
    runs: dict[int, Path]  # by seed
    origin: str  # what they are, however they were named


class Finder:
    def __init__(self) -> None:
        self.own: set[str] = set()  # the studies that the command adds to
        self._found: dict[tuple[str, str], list[Row]] = {}

    def starts(self, config: Config, seeds: Sequence[int], out: str) -> Starts:
        """A run's own folder serves every seed. Otherwise each seed takes its namesake."""
        text = config["init_from"]
        if (text, out) not in self._found:
            self._found[text, out] = _matching(text, out)
        rows = self._found[text, out]
        for key in "agent", "env":  # so that one filter can serve a sweep over either
            rows = [row for row in rows if row[key] == config[key]["name"]] or rows
        # Nor must the command's other arms, nor a study that has reused the same runs.
        rows = [x for x in rows if x["study"] not in self.own or not x.get("init_from")] or rows
        firsts = {row["counts_as"]: row["study"] for row in reversed(rows)}
        rows = [row for row in rows if row["study"] == firsts[row["counts_as"]]]
        filters.require_one_arm(rows, f"init_from={text}, among finished runs,")
        origin = min(rows, key=lambda row: row["time"])["version"]  # which verifying leaves alone
        if (only := Path(rows[0]["path"])) == Path(text).expanduser().absolute():
            return Starts(dict.fromkeys(seeds, only), f"{origin}/{only.name}")
        runs = {row["seed"]: Path(row["path"]) for row in rows}
        if lacking := [seed for seed in seeds if seed not in runs]:
            raise InputError(
                f"init_from={text} has no finished run of seed {lacking[0]}; train that, or name "
                "one run's folder to start every seed from it"
            )
        return Starts({seed: runs[seed] for seed in seeds}, origin)


def _matching(text: str, out: str) -> list[Row]:
    rows = filters.named(text, out)
    if rows and all(row["imported"] for row in rows):
        raise InputError(f"init_from={text}: imported runs hold no agent")
    # The runs that this very key has made must not make it ambiguous the next time.
    usable = (row for row in rows if row["status"] == "finished" and not row["imported"])
    return [row for row in usable if row.get("init_from") != text]
