"""A CSV file, as a program writes it or as a spreadsheet saves it."""

import csv
import io
import math
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from rl.errors import InputError, warn

MAX_BYTES = 2**29
TITLE_ROWS = 50  # in which the header must lie
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")  # like 1,000


@dataclass
class Sheet:
    path: Path
    delimiter: str
    title: list[str]  # the lines above the header
    columns: dict[str, list[str]]  # by their names in lower case
    lines: list[int]

    def numbers(self, *names: str) -> list[list[float]]:
        """NaN for an empty cell. A comma is a decimal mark, unless that is in doubt."""
        cells = dict.fromkeys(cell for name in names for cell in self.columns[name])
        marked = {mark: [cell for cell in cells if mark in cell] for mark in ".,"}
        usual = "," if self.delimiter == ";" else "."
        if all(marked.values()):
            self._refuse(f"both {marked['.'][0]} and {marked[','][0]}; use one decimal mark")
        for mark, some in marked.items():
            if mark != usual and some and all(map(_GROUPED.fullmatch, some)):
                self._refuse(f"{some[0]}, which may have a thousands separator; save plain numbers")
        return [list(map(self._meanings(name).__getitem__, self.columns[name])) for name in names]

    def counts(self, name: str) -> list[int]:
        if grouped := next(filter(_GROUPED.fullmatch, dict.fromkeys(self.columns[name])), None):
            self._refuse(f"the {name} {grouped}; save it without a thousands separator")
        whole = {}
        for cell, value in self._meanings(name).items():
            if not 0 <= value < 2**62 or value % 1:
                place = f"'{cell}' in line {self.line(name, cell)}"
                self._refuse(f"the {name} {place}, which must be a whole number, 0 or more")
            whole[cell] = int(value)
        return [whole[cell] for cell in self.columns[name]]

    def _meanings(self, name: str) -> dict[str, float]:
        """The number that each of a column's distinct cells stands for."""
        found = dict.fromkeys(self.columns[name], math.nan)
        for cell in filter(None, found):
            try:
                found[cell] = float(cell.replace(",", ".").replace("−", "-"))
            except ValueError:
                place = f"{self.path}, line {self.line(name, cell)}"
                raise InputError(f"{place}: the {name} '{cell}' is not a number") from None
        return found

    def line(self, name: str, cell: str) -> int:
        """The first in which a column holds this text."""
        return self.lines[self.columns[name].index(cell)]

    def _refuse(self, what: str) -> None:
        raise InputError(f"{self.path} has {what}")


def read(path: Path, wanted: Collection[str]) -> Sheet | None:
    """None if no row near the top has these column names."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t":
            rows = csv.reader(io.StringIO(text), delimiter=delimiter)
            for row in islice(rows, TITLE_ROWS):
                if set(wanted) <= set(header := [cell.strip().lower() for cell in row]):
                    title = text.split("\n", rows.line_num)[: rows.line_num - 1]
                    sheet = Sheet(path, delimiter, title, {}, [])
                    return _fill(sheet, header, rows, text.count("\n") + 1, wanted)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    return None


def _fill(sheet: Sheet, header: list[str], rows: Any, last: int, wanted: Collection[str]) -> Sheet:
    """`rows` is a CSV reader that has passed the header. No line break ends the line `last`."""
    path, width = sheet.path, max(i for i, name in enumerate(header, 1) if name)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns called {twice[0]}")
    cells: list[str] = []
    for raw in rows:
        if not any(row := list(map(str.strip, raw))):
            continue
        if rows.line_num == last:
            if len(row) < width or not all(row[header.index(x)] for x in wanted):
                warn(f"{path}: its last row is truncated, and is left out")
                break
            if header[width - 1] in {*wanted} - {"t"}:  # a monitor's time only orders the episodes
                warn(f"{path} does not end with a line break; check that its last row is complete")
        first = row[0].lower()
        if first.startswith("#{") or (first == header[0] and [*map(str.lower, row)] == header):
            continue  # a resumed run may write its opening lines again
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"{path}, line {rows.line_num}: {len(row)} cells under {width} column names"
                + "; with decimal commas, separate the cells by semicolons" * (len(row) > width)
            )
        sheet.lines.append(rows.line_num)
        cells += map(sys.intern, row[:width])  # most cells repeat a name, a seed or a step
    sheet.columns = {name: cells[i::width] for i, name in enumerate(header) if name}
    return sheet
