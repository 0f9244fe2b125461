"""A report's text as CSV, LaTeX, Markdown and HTML. In each, a user's words stay text."""

import base64
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd


class Block(NamedTuple):
    kind: str  # h1, h2, p, list, table or figure
    content: Any  # text, texts, a DataFrame of texts, or a figure's file name
    caption: str = ""


def number(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{round(value, 12) + 0.0:.4g}"


def interval(value: float, low: float, high: float, width: float) -> str:
    """Rounded to two digits of half of `width`."""
    if math.isnan(low) or low == high:
        return number(value)
    digits = max(0, 1 - math.floor(math.log10(width / 2)))
    if digits > 6 or abs(value) > 1e9:
        return f"{number(value)} [{number(low)}, {number(high)}]"
    return "{} [{}, {}]".format(*(f"{x:z,.{digits}f}" for x in (value, low, high)))


def title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def csv(table: pd.DataFrame) -> str:
    def cell(value: Any) -> Any:  # a spreadsheet would run these as formulas
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    return table.map(cell).to_csv(index=False, float_format="%.12g", lineterminator="\n")


_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


def _latex_character(character: str) -> str:
    name = unicodedata.name(character, "")
    if letter := re.fullmatch(r"GREEK SMALL LETTER (?!OMICRON)(\w+)", name):
        return f"$\\{letter[1].lower().replace('lamda', 'lambda')}$"
    return _LATEX.get(character, character)


def latex(table: pd.DataFrame) -> str:
    """A bare tabular, for \\input. It needs booktabs."""

    def line(cells: Sequence[Any]) -> str:
        texts = ("".join(map(_latex_character, str(cell))) for cell in cells)
        return " & ".join(re.sub(r"(?<![\w-])-(?=\d)", "$-$", text) for text in texts) + r" \\"

    body = [line(row) for row in table.itertuples(index=False)]
    head = [
        rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}",
        r"\toprule",
        line(list(table)),
        r"\midrule",
    ]
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])


def _md(text: Any) -> str:
    # An underscore inside a word, and a bracket before no link, are plain already.
    special = r"[\\`*<>&|$~#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", str(text)).replace("\n", " ")


def markdown_table(table: pd.DataFrame) -> str:
    rows = [list(table), ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(_md, row))} |" for row in rows)


def markdown(blocks: Sequence[Block]) -> str:
    parts = []
    for kind, content, caption in blocks:
        if kind == "table":
            parts += [_md(caption), markdown_table(content)]
        elif kind == "figure":
            parts += [f"![{content}](figures/{content}.png)", _md(caption)]
        elif kind == "list":
            parts.append("\n".join(f"- {_md(item)}" for item in content))
        else:
            parts.append({"h1": "# ", "h2": "## ", "p": ""}[kind] + _md(content))
    return "\n\n".join(filter(None, parts)) + "\n"


def html(blocks: Sequence[Block], figures: Path) -> str:
    def embed(name: str) -> str:
        return base64.b64encode((figures / f"{name}.png").read_bytes()).decode()

    pages = jinja2.Environment(loader=jinja2.PackageLoader("rl.reporting"), autoescape=True)
    return pages.get_template("report.html").render(blocks=blocks, embed=embed)
