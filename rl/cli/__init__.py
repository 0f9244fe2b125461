"""The commands. Each module has `main(argv)`, and imports only what it needs."""

import argparse
import atexit
import gc
import importlib
import keyword
import sys
import warnings
from functools import partial
from typing import Any, NoReturn

from rl.errors import InputError, RunError, StoreWarning, unknown
from rl.origin.sources import users_modules

COMMANDS = {
    "run": "train one run or a sweep",
    "analyze": "turn stored runs into tables, figures and a report",
    "solve": "print a finite task's exact values",
    "watch": "play a trained agent",
    "runs": "list, compare, label, verify and remove stored runs",
    "eval": "score stored agents again, also on a changed task",
    "import": "add other libraries' logs to a study",
}
_installed = False


def spelled(name: str) -> str:
    """A command as this user types it."""
    if _installed:
        return f"tdlab {name}"
    return "python run.py" if name == "run" else f"python scripts/{name}.py"


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, epilog: str = "") -> None:
        super().__init__(
            prog=spelled(name),
            description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")


def _show_warning(show: Any, message: Warning, category: type, *place: Any) -> None:
    if category is StoreWarning:
        print(f"warning: {message}", file=sys.stderr)
    else:
        show(message, category, *place)


def _skip_last_collection() -> None:
    """Unless others' code has run: it may hold open files, and torch would report leaks."""
    if not ({"torch", "gymnasium"} & sys.modules.keys() or any(users_modules(list(sys.modules)))):
        gc.freeze()


def main(name: str | None = None) -> NoReturn:
    global _installed
    argv, _installed = sys.argv[1:], name is None
    # Collecting garbage among the libraries' many objects would be a fifth of a short command.
    # They number about 250,000, so such a command never collects.
    gc.set_threshold(300_000)
    atexit.register(_skip_last_collection)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    warnings.showwarning = partial(_show_warning, warnings.showwarning)
    if "--version" in argv:
        from importlib.metadata import version

        print(f"tdlab {version('tdlab')}")
        sys.exit(0)
    if name is None and argv[:1] in (["-sc"], ["--shell-completion"]):  # as the shell calls it
        name = "run"
    if name is None and (not argv or argv[0] in ("-h", "--help")):
        print("usage: tdlab COMMAND [--help] | --version\n")
        print("\n".join(f"  {command:9}{purpose}" for command, purpose in COMMANDS.items()))
        sys.exit(0)
    try:
        name = name or argv.pop(0)
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        sys.exit(
            importlib.import_module(f"rl.cli.{name}{'_' * keyword.iskeyword(name)}").main(argv)
        )
    except BrokenPipeError:  # as under `| head`
        sys.exit(1)
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        print("Stopped." + " The same command resumes." * (name == "run"), file=sys.stderr)
        sys.exit(130)
