"""Copy these studies' answers from reports/ into docs/results.md: `results_page.py STUDY...`."""

import re
import shutil
import sys
from pathlib import Path

PAGE = Path("docs/results.md")
OPENING = """# Results

`make report` runs all of these studies but the last, in about an hour on two cores, and writes this
page. `make minatar` adds the last, which takes about an hour of one core. Each study's whole report
is then in `reports/STUDY/index.html`. [Statistics](statistics.md) explains the tests.
"""
ORDER = "corridor maze cliff windy max_bias dyna ablation control replay_free minatar"
# Where the report's first figure is not the one that answers the question.
FIGURES = {
    "corridor": ["corridor_q_error"],
    "cliff": ["cliff_episode_return"],
    "windy": ["windy_episode_length"],
    "max_bias": ["max_bias_episode_length"],
    "dyna": ["dyna_maze_episode_length"],
    "replay_free": ["main", "acrobot_eval_return_by_seconds"],
}


def section(study: str) -> str:
    text = Path(f"reports/{study}/report.md").read_text(encoding="utf-8")
    answer = text[: text.index("![main]")].split("\n\n")[1:]
    blocks = [
        f"## {study}",
        *(x for x in answer if x and not x.startswith(("    ", "Nothing can"))),
    ]
    for old in PAGE.parent.glob(f"figures/{study}-*.png"):
        old.unlink()
    for name in FIGURES.get(study, ["main"]):
        copy, caption = (
            f"figures/{study}-{name}.png",
            text.split(f"{name}.png)\n\n")[1].split("\n")[0],
        )
        shutil.copy(f"reports/{study}/figures/{name}.png", PAGE.parent / copy)
        blocks += [f'<img src="{copy}" alt="{name}" width="640">', caption]
    return "\n\n".join(blocks) + "\n"


parts = re.split(r"\n(?=## )", PAGE.read_text(encoding="utf-8"))[1:]
sections = {part.split()[1]: part for part in parts} | {x: section(x) for x in sys.argv[1:]}
page = [OPENING, *(sections[study] for study in ORDER.split() if study in sections)]
PAGE.write_text("\n".join(page), encoding="utf-8")
