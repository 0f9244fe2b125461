"""Copy these studies' answers from reports/ into docs/results.md: `results_page.py STUDY...`."""

import re
import shutil
import sys
from pathlib import Path

PAGE = Path("docs/results.md")
OPENING = """# Results

tdlab ships ten studies. This page gives each one's question, answer, main table and main figure.
To repeat one, and get its whole report in `reports/cliff/index.html`:

```sh
tdlab run -m sweep=cliff
tdlab analyze study=cliff
```

`make report` runs all of the studies but the last, in 30 to 50 minutes on two cores, and writes
this page. `make minatar` adds the last, which takes two to four hours of one core. Each claim was
stated before its runs, and [Statistics](statistics.md) explains how it is tested.
"""
ORDER = "corridor maze cliff windy max_bias dyna ablation control replay_free minatar"
# Where the report's first figure is not the one that answers the question.
FIGURES = {
    "corridor": "corridor_q_error",
    "cliff": "cliff_episode_return",
    "windy": "windy_episode_length",
    "max_bias": "max_bias_episode_length",
    "dyna": "dyna_maze_episode_length",
}


def section(study: str) -> str:
    text = Path(f"reports/{study}/report.md").read_text(encoding="utf-8")
    answer = text[: text.index("![main]")].split("\n\n")[1:]
    name, copy = FIGURES.get(study, "main"), f"figures/{study}.png"
    shutil.copy(f"reports/{study}/figures/{name}.png", PAGE.parent / copy)
    blocks = [
        f"## {study}",
        *(x for x in answer if x and not x.startswith(("    ", "Nothing can"))),
        f'<img src="{copy}" alt="The main figure of the {study} study" width="640">',
        text.split(f"{name}.png)\n\n")[1].split("\n")[0],
    ]
    return "\n\n".join(blocks) + "\n"


parts = re.split(r"\n(?=## )", PAGE.read_text(encoding="utf-8"))[1:]
sections = {part.split()[1]: part for part in parts} | {x: section(x) for x in sys.argv[1:]}
page = [OPENING, *(sections[study] for study in ORDER.split() if study in sections)]
PAGE.write_text("\n".join(page), encoding="utf-8")
