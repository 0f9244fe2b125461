"""Score stored agents again."""

import shlex
from collections import defaultdict

from rl.cli import Parser, listing_text, spelled
from rl.rescoring import rescore
from rl.store.filters import folder_and_filters


def main(argv: list[str]) -> int:
    parser = Parser("eval", f"example:\n  {spelled('eval')} env=cartpole --set env.gravity=20")
    add = parser.add_argument
    add("words", nargs="*", metavar="RUNS|FILTER", help="a folder (default: runs), and filters")
    add("--episodes", type=int, default=100, metavar="N", help="episodes per run (default: 100)")
    add(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override keys of the task's config",
    )
    add("--name", help="the name under which reports show the new score")
    args = parser.parse_intermixed_args(argv)
    folder, filters = folder_and_filters(args.words)
    arms = defaultdict(list)
    for row in rescore(folder, filters, args.episodes, args.set, args.name):
        arms[row["study"], row["task"], row["arm"]].append(row)
    lines = [
        [
            *arm,
            str(len(rows)),
            *(listing_text.of_values([x[key] for x in rows]) for key in ("final_return", "return")),
        ]
        for arm, rows in arms.items()
    ]
    header = ["study", "task", "arm", "runs", "final return ± SD", f"{row['metric']} ± SD"]
    print(listing_text.table(header, lines))
    print(f"\nReport:  {spelled('analyze')} {shlex.join([folder, *filters])}")
    return 0
