"""Errors that are the user's to fix, and so are shown without a traceback."""

import difflib
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path

from rl.origin.sources import PACKAGE, is_installed


class InputError(ValueError):
    """A command, config or file that cannot be used. The message names the cause."""


class RunError(RuntimeError):
    """A sweep cannot go on, as on a full disk. What it finished is safe."""

    @classmethod
    def unwritable(cls, error: OSError) -> "RunError":
        where = f" at {error.filename}" if error.filename else ""
        return cls(
            f"cannot write runs{where}: {error.strerror or error}. "
            "Finished runs are safe; fix this and repeat the command"
        )


class StoreWarning(UserWarning):
    """Something among the stored runs is left out, or is not as it was."""


def warn(text: str) -> None:
    warnings.warn(text, StoreWarning, stacklevel=2)


def cause(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's own code that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f
        for f in frames
        if not is_installed(Path(f.filename)) and PACKAGE not in Path(f.filename).parents
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}{place}"


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that isn't there, with the nearest one that is."""
    names = sorted(set(known))
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} '{name}'; did you mean '{nearest[0]}'?")
    choices = ", ".join(names[:20]) or "none"
    return InputError(f"unknown {what} '{name}'; choices: {choices}")
