"""Tables for a paper. A user's words stay text, and compile under any engine."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

_SYMBOLS = (
    "≥geq ≤leq ≠neq ≈approx ∞infty →to ←leftarrow ↑uparrow ↓downarrow ×times ±pm ·cdot ∈in ∇nabla "
    "∑sum √surd ∝propto ∼sim ϵepsilon µmu ∆Delta ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΥUpsilon ΦPhi ΨPsi ΩOmega αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta "
    "ϑvartheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho σsigma ςvarsigma τtau "
    "υupsilon φvarphi ϕphi "
    "χchi ψpsi ωomega …ldots"
)
_PLAIN = (
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {word[0]: f"$\\{word[1:]}$" for word in _SYMBOLS.split()}
    | dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX"))
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "`": "{`}",
        "°": r"$^\circ$",
        "²": "$^2$",
        "³": "$^3$",
        "−": "$-$",
        "–": "--",
        "—": "---",
    }
)
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030c\u0327\u030a")  # that every engine can set


def _character(character: str) -> str:
    if character in _PLAIN or character.isascii():
        return _PLAIN.get(character, character if character.isprintable() else " ")
    base, *marks = list(unicodedata.normalize("NFD", character))
    if character in "ßæÆøØłŁ" or (
        base.isascii() and ord(character) < 0x180 and {*marks} <= _ACCENTS
    ):
        return character
    # pdfLaTeX has no font for it. XeLaTeX and LuaLaTeX show it in the paper's own.
    return rf"\ifdefined\Umathchar {character}\else{{[}}U+{ord(character):04X}]\fi{{}}"


def text(cell: Any) -> str:
    pieces = ("".join(map(_character, piece)) for piece in re.split("(?<=-)(?=-)", str(cell)))
    escaped = "{}".join(pieces)  # two hyphens are no dash
    return re.sub(r"(?:(?<![\w}-])|(?<=\{\[\}))-(?=\d)", "$-$", escaped)


def needs_unicode(cell: str) -> bool:
    return "Umathchar" in text(cell)


def _tabular(columns: str, head: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    header, *rows = (" & ".join(cells) + r" \\" for cells in (head, *body))
    lines = rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def table(cells: pd.DataFrame) -> str:
    """A bare tabular, for \\input. It needs booktabs."""
    body = [list(map(text, row)) for row in cells.itertuples(index=False)]
    return _tabular("l" * cells.shape[1], list(map(text, cells)), body)


def results(
    tasks: Sequence[str], rows: Sequence[tuple[str, Sequence[tuple[str, str, bool]]]], about: str
) -> str:
    """Methods by tasks, aligned on the ±. Each cell is a mean, a spread and whether it is bold.

    It shrinks if it is wider than the line, which needs graphicx.
    """
    body = []
    for arm, cells in rows:
        texts = [text(arm)]
        for mean, spread, bold in cells:
            texts.append(rf"{{\bfseries\boldmath {text(mean)}}}" if bold else text(mean))
            texts.append(rf"\,{{\footnotesize$\pm$\,{text(spread)}}}" if spread else "")
        body.append(texts)
    head = ["", *(rf"\multicolumn{{2}}{{c}}{{{text(task)}}}" for task in tasks)]
    tabular = _tabular("@{}l" + "r@{}l" * len(tasks) + "@{}", head, body).rstrip()
    fitted = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    return f"% {' '.join(about.split())}\n{fitted}\n{tabular}}}\n"
