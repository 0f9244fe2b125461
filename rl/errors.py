"""Errors that are the user's to fix, and so are shown without a traceback."""

import difflib
from collections.abc import Iterable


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


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that isn't there, with the nearest one that is."""
    names = sorted(set(known))
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} '{name}'; did you mean '{nearest[0]}'?")
    choices = ", ".join(names[:20]) or "none"
    return InputError(f"unknown {what} '{name}'; choices: {choices}")
