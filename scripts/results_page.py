"""Copy the studies' main tables and figures from reports/ into docs/results.md."""

import re
import shutil
from pathlib import Path

FIGURES = {
    "corridor": ["corridor_tutorial_steps", "corridor_q_error"],
    "maze": ["maze_scores", "maze_tutorial_steps"],
    "cliff": [
        "cliff_episode_return",
        "cliff_sensitivity_agent_lr",
        "cliff_policy_Q-learning",
        "cliff_policy_SARSA",
    ],
    "ablation": [
        "cartpole_eval_return",
        "acrobot_eval_return",
        "maze_q_bias",
        "cartpole_correlation",
    ],
    "max_bias": ["max_bias_episode_length"],
    "windy": ["windy_episode_length"],
    "dyna": ["dyna_maze_episode_length"],
    "control": ["mountain_car_eval_return", "profiles"],
}
TABLES = (
    "Stated beforehand",
    "Chosen on seeds",
    "Means over runs",
    "Main effects",
    "The IQM of norm",
)

page = [
    "# Results",
    "`make report` runs these studies, 88 million DQN steps in all, and writes this page. Allow "
    "half an hour on two cores. Each study's whole report is then in "
    "`reports/STUDY/index.html`. [Statistics](statistics.md) explains the tables.",
]
shutil.rmtree("docs/figures", ignore_errors=True)
Path("docs/figures").mkdir()
for study, figures in FIGURES.items():
    blocks = Path(f"reports/{study}/report.md").read_text(encoding="utf-8").split("\n\n")
    page += [f"## {study}", blocks[1]]
    for block, following in zip(blocks, [*blocks[1:], ""]):
        image = re.fullmatch(r"!\[(.*)\]\(.*\)", block)
        if block.startswith("## "):
            page.append(f"#{block}")
        elif block.startswith(TABLES):
            page += [block, following]
        elif block.startswith("- "):
            page.append(block)
        elif image and image[1] in figures:
            copy = f"figures/{study}-{image[1]}.png"
            shutil.copy(f"reports/{study}/figures/{image[1]}.png", f"docs/{copy}")
            page.append(f'<img src="{copy}" alt="{image[1]}" width="560">')
Path("docs/results.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")
