"""A report's text as CSV, Markdown and HTML. In each, a user's words stay text."""

import base64
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd


class Block(NamedTuple):
    kind: str  # h1, h2, h3, p, list, code, table, figure, contents or details
    content: Any  # text, texts, a DataFrame of texts, a Drawing, or more blocks
    caption: str = ""


class Bold(str):
    """A table's cell that stands out."""


def each_block(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from each_block(block.content) if block.kind == "details" else [block]


def number(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{round(value, 12) + 0.0:.4g}"


def digits_for(width: float) -> int:
    """Decimals that show two digits of half of `width`."""
    return max(0, 1 - math.floor(math.log10(width / 2)))


def interval(value: float, low: float, high: float, width: float, form: str = "{} [{}, {}]") -> str:
    """Rounded to two digits of half of `width`."""
    if math.isnan(low) or low == high:
        return number(value)
    if (digits := digits_for(width)) > 6 or abs(value) > 1e9:
        return form.format(*map(number, (value, low, high)))
    return form.format(*(f"{x:z,.{digits}f}" for x in (value, low, high)))


def csv(table: pd.DataFrame) -> str:
    def cell(value: Any) -> Any:  # a spreadsheet would run these as formulas
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    texts = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**{name: list(map(cell, texts[name].tolist())) for name in texts}).to_csv(
        index=False, float_format="%.12g", lineterminator="\n"
    )


def _md(text: Any) -> str:
    # An underscore inside a word, and a bracket before no link, are plain already.
    special = r"[\\`*<>&|$~#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(str(text).splitlines()))


def _md_block(text: str) -> str:
    """Its start must not make it a list or a rule."""
    return re.sub(r"^(\d+(?=[.)]\s)|(?=[-+=]))", r"\1\\", _md(text).lstrip())


def markdown_table(table: pd.DataFrame) -> str:
    rows = [list(table), ["---"] * table.shape[1], *table.itertuples(index=False)]
    cells = ([f"**{_md(x)}**" if isinstance(x, Bold) else _md(x) for x in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def markdown(blocks: Sequence[Block]) -> str:
    parts = []
    for kind, content, caption in blocks:
        if kind == "table":
            parts += [_md(caption), markdown_table(content)]
        elif kind == "figure":
            parts += [f"![{content.name}](figures/{content.name}.png)", _md(caption)]
        elif kind == "list":
            parts.append("\n".join(f"- {_md_block(item)}" for item in content))
        elif kind == "code":
            parts.append(textwrap.indent(content, "    ", lambda _: True))
        elif kind == "details":
            parts += [f"### {_md(caption)}", markdown(content).rstrip()]
        elif kind != "contents":
            parts.append(
                {"h1": "# ", "h2": "## ", "h3": "### ", "p": ""}[kind] + _md_block(content)
            )
    return "\n\n".join(filter(None, parts)) + "\n"


def html(blocks: Sequence[Block], figures: Path) -> str:
    def embed(name: str) -> str:
        return base64.b64encode((figures / f"{name}.png").read_bytes()).decode()

    pages = jinja2.Environment(loader=jinja2.PackageLoader("rl.reporting"), autoescape=True)
    pages.tests["bold"] = lambda cell: isinstance(cell, Bold)
    return pages.get_template("report.html").render(blocks=blocks, embed=embed)
