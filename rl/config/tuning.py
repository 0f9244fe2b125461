"""The `tune` section of a sweep's file."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rl.config.words import parse
from rl.errors import InputError


class Tuning(msgspec.Struct, forbid_unknown_fields=True):
    grid: str = ""
    search: str = ""
    seed: str | int = "range(1000,1005)"
    metric: str = "mean_return"
    # Of a search.
    trials: Annotated[int, Meta(ge=1, le=10_000)] = 40
    sampler: Literal["tpe", "random"] = "tpe"
    parallel: Annotated[int, Meta(ge=1, le=10_000)] = 3  # trials that TPE asks for at once
    finalists: Annotated[int, Meta(ge=1, le=10_000)] = 5
    final_seed: str | int | None = None

    def __post_init__(self) -> None:
        if self.grid and self.search:
            raise InputError("tune takes a grid or a search, not both")

    @property
    def seeds(self) -> list[Any]:
        return parse(f"seed={self.seed}").values

    @property
    def final_seeds(self) -> list[Any]:
        """By default twice as many as a trial has, from where those end."""
        if self.final_seed is not None:
            return parse(f"seed={self.final_seed}").values
        first = max(self.seeds) + 1
        return list(range(first, first + 2 * len(self.seeds)))

    def check(self, searching: bool, reported: set[int]) -> None:
        plain = Tuning()
        own = "trials", "sampler", "parallel", "finalists", "final_seed"
        idle = own if not searching else ("parallel",) * (self.sampler == "random")
        kind = "the sampler tpe" if searching else "a search"
        for key in idle:
            if getattr(self, key) != getattr(plain, key):
                raise InputError(f"tune.{key} would change nothing: it is for {kind}")
        for key in ("seed", "final_seed") * searching:
            if not all(type(x) is int and x >= 0 for x in getattr(self, f"{key}s")):
                raise InputError(
                    f"tune.{key}={getattr(self, key)}: write seeds as 1,2 or range(1,3)"
                )
        if reported & set(self.seeds):
            raise InputError(f"seed must not overlap the tuning seeds, {self.seed}")
        if searching and (shared := {*reported, *self.seeds} & set(self.final_seeds)):
            raise InputError(
                f"finalists need new seeds, but {min(shared)} is in use; set tune.final_seed"
            )
