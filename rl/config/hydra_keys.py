"""Which of Hydra's own keys apply here. The others are refused with what to use in their place."""

from collections.abc import Iterable
from typing import Any

from rl.config.precedence import File
from rl.config.tree import Config, flatten
from rl.errors import InputError

_APPLY = "hydra.launcher", "hydra.searchpath", "hydra.mode", "hydra.sweeper.params"
_ALREADY_SO = {
    "hydra.job.chdir": False,
    "hydra.output_subdir": None,
    "hydra.sweeper": "basic",
    "hydra.job_logging": "default",
    "hydra.hydra_logging": "default",
}
_INSTEAD = {
    "hydra.run": "runs go to OUT/STUDY, so use out= and study=",
    "hydra.sweep.": "runs go to OUT/STUDY, so use out= and study=",
    "hydra.job.name": "name the runs with study=",
    "hydra.output_subdir": "each run's config is in its run.json",
    "hydra.sweeper": "sweep with -m, and tune with a sweep file's `tune`",
    "hydra.job.env": "set the variable in your shell, which workers inherit",
    "hydra.job.chdir": "runs stay in the working folder, so give paths from there",
    "hydra.callbacks": "call rl.run from a script, and add your steps around it",
}


def check(key: str, value: Any) -> None:
    dotted = key.replace("/", ".")
    if not dotted.startswith(_APPLY) and _ALREADY_SO.get(dotted, ...) != value:
        instead = next(
            (text for start, text in _INSTEAD.items() if dotted.startswith(start)),
            "remove it; `tdlab runs show` and TensorBoard take the place of Hydra's logs",
        )
        raise InputError(f"{key} does not apply here: {instead}")


def check_files(files: Iterable[File], chosen: Config) -> None:
    for file in files:
        for key, value in flatten({"hydra": file.content.get("hydra") or {}}).items():
            if key != "hydra":
                check(key, value)
    for group in "hydra/sweeper", "hydra/job_logging", "hydra/hydra_logging":
        check(group, chosen[group])
