"""A report's folder. Writing it again removes its own outdated files, and no one else's."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import pandas as pd

from rl.reporting import latex, markup
from rl.reporting.markup import Block

MANIFEST = ".generated"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.written: set[str] = set()
        self.names: Counter[tuple[str, str]] = Counter()

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        manifest = self.path / MANIFEST
        before = set(manifest.read_text().splitlines()) if manifest.exists() else set()
        present = {path.relative_to(self.path).as_posix() for path in self.path.rglob("*")}
        for name in () if failure else (before & present) - self.written:
            (self.path / name).unlink()
            with suppress(OSError):  # not empty
                (self.path / name).parent.rmdir()
        manifest.write_text("\n".join(sorted(self.written | before if failure else self.written)))

    def name(self, kind: str, text: str) -> str:
        """A safe file name that no other of this kind has."""
        name = re.sub(r"[^A-Za-z0-9-]+", "_", text).strip("_")[:90]
        self.names[kind, name.lower()] += 1
        n = self.names[kind, name.lower()]
        return name if n == 1 else f"{name}--{n}"

    def claim(self, name: str) -> Path:
        self.written.add(name)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name

    def write(self, name: str, text: str) -> None:
        self.claim(name).write_text(text, encoding="utf-8", newline="\n")

    def csv(self, name: str, table: pd.DataFrame) -> None:
        if len(table):
            self.write(f"{name}.csv", markup.csv(table))

    def table(self, name: str, table: pd.DataFrame, caption: str) -> Iterator[Block]:
        if len(table):
            self.latex(name, table)
            yield Block("table", table, caption)

    def latex(self, name: str, table: pd.DataFrame) -> None:
        self.write(f"tables/{self.name('tables', name)}.tex", latex.table(table))
