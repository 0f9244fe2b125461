"""Import other libraries' logs."""

import shlex
import textwrap
from collections import Counter, defaultdict

from rl.cli import Parser, listing_text, spelled
from rl.errors import InputError
from rl.importing.command import import_runs
from rl.origin.reads import nearby

EPILOG = """Each folder is one run: Stable-Baselines3's monitor files and evaluations.npz,
TensorBoard's event files, or its CSV exports. A CSV file with the columns agent, task, seed, step
and value may hold many runs.

keys: study=NAME agent=NAME env=... (as in `run`) out=DIR seed=0,1,2 steps=N note=TEXT tags=[a,b]

example:
  {} logs/dqn_* study=baselines agent=sb3_dqn env=cartpole"""


def main(argv: list[str]) -> int:
    parser = Parser("import", EPILOG.format(spelled("import")))
    add = parser.add_argument
    add("words", nargs="*", metavar="FOLDER|FILE|KEY=VALUE")
    help_ = "map a tag in the logs to one of tdlab's, as in reward=train/return"
    add("--tag", action="append", default=[], metavar="THEIRS=OURS", help=help_)
    add(
        "-cd",
        "--config-dir",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with your own env/ configs",
    )
    args = parser.parse_intermixed_args(argv)
    if odd := [word for word in args.tag if "=" not in word]:
        raise InputError(f"--tag {odd[0]}: write THEIRS=OURS, as in {odd[0]}=train/return")
    done = import_runs(args.words, dict(word.rsplit("=", 1) for word in args.tag), args.config_dir)
    arms = defaultdict(list)
    for each in done:
        arms[each.task, each.agent].append(each)
    lines = [
        [
            *arm,
            ", ".join(f"{n} {what}" for what, n in Counter(x.outcome for x in runs).items()),
            textwrap.shorten(", ".join(x.run.name.removeprefix("seed_") for x in runs), 30),
            ", ".join(dict.fromkeys(what for x in runs for what in x.holds)),
        ]
        for arm, runs in arms.items()
    ]
    print(listing_text.table(["task", "agent", "runs", "seeds", "contents"], lines))
    study = done[0].run.parents[1]
    words = shlex.join([str(nearby(study.parent)), f"study={study.name}"])
    print(f"\nReport:  {spelled('analyze')} {words}")
    return 0
