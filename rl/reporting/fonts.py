"""Text that the chosen font cannot show takes another font, or else its code points."""

import textwrap
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager, ft2font
from platformdirs import user_cache_dir

from rl.errors import unknown, warn
from rl.origin.sources import digest
from rl.store import files

DEFAULT, _SLIM = "DejaVu Sans", "TdlabSans"
_needed: list[str] = []  # by text that has been met
_lacking: set[str] = set()


def check(family: str) -> None:
    try:
        wanted = font_manager.FontProperties(family=[family])
        font_manager.findfont(wanted, fallback_to_default=False)
    except ValueError:
        raise unknown("font", family, ["serif", *font_manager.get_font_names()]) from None


def families(first: str) -> list[str]:
    return list(dict.fromkeys([first, *[DEFAULT] * (first == _SLIM), *_needed]))


@cache
def quick(family: str) -> str:
    """A family that looks the same, and that a PDF embeds sooner.

    Each PDF cuts its own subset from a font, and from DejaVu's 6000 glyphs that takes longer than
    all of the drawing. So the common characters are cut out once, and kept.
    """
    if family != DEFAULT:
        return family
    source = font_manager.findfont(DEFAULT)
    path = Path(user_cache_dir("tdlab"), f"sans-{digest(f'{source}{matplotlib.__version__}')}.ttf")
    try:
        if not path.exists():
            _write_slim(source, path)
        font_manager.fontManager.addfont(path)
    except OSError, RuntimeError:  # a cache that is read-only or damaged only costs time
        return family
    return _SLIM


def _write_slim(source: str, path: Path) -> None:
    from fontTools import subset

    options = subset.Options(
        hinting=False, legacy_kern=True, layout_features=[], notdef_outline=True
    )
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    cutter, font = subset.Subsetter(options), subset.load_font(str(source), options)
    cutter.populate(unicodes=[*range(32, 127), *map(ord, "−±×γελ")])
    cutter.subset(font)
    for record in font["name"].names:  # its licence asks that a changed font has another name
        record.string = {0: record.string, 2: "Regular"}.get(record.nameID, _SLIM)
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as file:
        font.save(file)


def lacks(text: str) -> bool:
    return bool(_lacking.intersection(text))


def plain(text: str, width: int = 70) -> str:
    """Wrapped, never read as mathematics, and with no character that would be an empty box."""
    lacking = {x for x in text if not x.isascii() and not _family_of(x)}
    if lacking and not _lacking:
        warn(
            f"no installed font has {' '.join(sorted(lacking))}, so figures show code points; "
            "install one that does, such as Noto Sans CJK for Chinese. Tables need it too, "
            "under XeLaTeX"
        )
    _lacking.update(lacking)
    text = "".join(f"<{ord(x):X}>" if x in lacking else x for x in text)
    return textwrap.fill(text, max(width, 4), break_on_hyphens=False).replace("$", r"\$")


@cache
def _family_of(character: str) -> str | None:
    upright = (
        x for x in font_manager.fontManager.ttflist if x.style == "normal" and x.name != _SLIM
    )
    for font in sorted(
        upright, key=lambda x: (x.name not in (DEFAULT, *_needed), x.weight != 400, x.name)
    ):
        # That one draws a placeholder for anything.
        if "Last Resort" not in font.name and ord(character) in _characters(font.fname):
            _needed.extend({font.name} - set(_needed))
            return font.name
    return None


@cache
def _characters(path: str) -> set[int]:
    try:
        return set(ft2font.FT2Font(path).get_charmap())
    except OSError, RuntimeError:  # it has been removed since matplotlib listed it
        return set()
