"""Errors that are the user's to fix, and so are shown without a traceback."""

import difflib
import re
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
    def unwritable(cls, error: OSError) -> RunError:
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
    if type(error).__module__.startswith("numba"):
        return _compile_error(re.sub(r"\x1b\[\d*m", "", str(error)))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _is_users(Path(frame.filename))]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = f"{type(error).__name__}: {' '.join(str(error).split())[:500]}{place}"
    if isinstance(error, AttributeError) and str(error) == "can't set attribute":
        return f"{text}; a NamedTuple's fields are fixed, so keep whatever changes in an array"
    return text


def _compile_error(text: str) -> str:
    """numba lists each caller in turn. The cause comes just before the first place in the code."""
    places = list(re.finditer(r'File "([^"]+)", line (\d+):', text))
    own = next((x for x in places if _is_users(Path(x[1]).resolve())), None)
    end = (own or places[0]).start() if places else None
    lines = [line.strip() for line in text[:end].splitlines()]
    noise = (
        "Failed in",
        "During:",
        "-",
        "With argument",
        "Of which",
        "There are",
        "No match",
        "File",
    )
    causes = [line for line in lines if line and not line.startswith(noise)]
    marked = [
        line
        for line in causes
        if line.startswith(("Untyped", "Unknown attr", ">>>", "Cannot", "Use of", "Invalid"))
    ]
    cause = (marked or causes or ["it cannot be compiled"])[-1].replace(
        ">>>", "no such function as"
    )
    cause = re.sub(r" of type rl_(\w+_)?([A-Z]\w*?)_\d+\(.*", r" of \2", cause)
    return cause[:300] + (f" ({Path(own[1]).name}, line {own[2]})" if own else "")


def _is_users(path: Path) -> bool:
    return not is_installed(path) and PACKAGE not in path.parents


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that isn't there, with the nearest one that is."""
    names = sorted(set(known))
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} '{name}'; did you mean '{nearest[0]}'?")
    choices = ", ".join(names[:20]) or "none"
    return InputError(f"unknown {what} '{name}'; choices: {choices}")
