"""A CSV file, as a program writes it or as a spreadsheet saves it."""

import csv
import io
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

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
        cells = [cell for name in names for cell in self.columns[name]]
        marked = {mark: [cell for cell in cells if mark in cell] for mark in ".,"}
        usual = "," if self.delimiter == ";" else "."
        if all(marked.values()):
            self._refuse(f"both {marked['.'][0]} and {marked[','][0]}; use one decimal mark")
        for mark, some in marked.items():
            if mark != usual and some and all(map(_GROUPED.fullmatch, some)):
                self._refuse(f"{some[0]}, which may have a thousands separator; save plain numbers")
        return [[self._number(name, i) for i in range(len(self.lines))] for name in names]

    def counts(self, name: str) -> list[int]:
        if grouped := next(filter(_GROUPED.fullmatch, self.columns[name]), None):
            self._refuse(f"the {name} {grouped}; save it without a thousands separator")
        values = [self._number(name, i) for i in range(len(self.lines))]
        for i, value in enumerate(values):
            if not 0 <= value < 2**62 or value % 1:
                cell = f"'{self.columns[name][i]}' in line {self.lines[i]}"
                self._refuse(f"the {name} {cell}, which must be a whole number, 0 or more")
        return list(map(int, values))

    def _number(self, name: str, i: int) -> float:
        cell = self.columns[name][i]
        try:
            return float(cell.replace(",", ".").replace("−", "-")) if cell else math.nan
        except ValueError:
            raise InputError(
                f"{self.path}, line {self.lines[i]}: the {name} '{cell}' is not a number"
            ) from None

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
                    body = [(rows.line_num, [cell.strip() for cell in each]) for each in rows]
                    return _sheet(Sheet(path, delimiter, title, {}, []), header, body, text, wanted)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    return None


def _sheet(
    sheet: Sheet,
    header: list[str],
    body: list[tuple[int, list[str]]],
    text: str,
    wanted: Collection[str],
) -> Sheet:
    path, width = sheet.path, max(i for i, name in enumerate(header, 1) if name)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns called {twice[0]}")
    body = [(line, row) for line, row in body if any(row)]
    if body and not text.endswith("\n"):
        if len(row := body[-1][1]) < width or not all(row[header.index(x)] for x in wanted):
            warn(f"{path}: its last row is truncated, and is left out")
            body.pop()
        elif header[width - 1] in {*wanted} - {"t"}:  # a monitor's time only orders the episodes
            warn(f"{path} does not end with a line break; check that its last row is complete")
    for line, row in body:
        if row[0].startswith("#{") or [cell.lower() for cell in row] == header:
            continue  # a resumed run may write its opening lines again
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"{path}, line {line}: {len(row)} cells under {width} column names"
                + "; with decimal commas, separate the cells by semicolons" * (len(row) > width)
            )
        sheet.lines.append(line)
        for name, cell in zip(header, row):
            sheet.columns.setdefault(name, []).append(cell)
    sheet.columns = {name: sheet.columns.get(name, []) for name in header if name}
    return sheet
