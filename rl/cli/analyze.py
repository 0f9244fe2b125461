"""Turn stored runs into a report."""

import matplotlib

from rl.cli import Parser
from rl.errors import InputError
from rl.store.filters import folder_and_filters


def main(argv: list[str]) -> int:
    parser = Parser("analyze", "A filter is written like an override: study=cliff agent=dqn,sarsa")
    add = parser.add_argument
    add("words", nargs="*", metavar="RUNS|FILTER", help="a folder (default: runs), and filters")
    add("--out", default="reports", metavar="DIR")
    add("--baseline", metavar="ARM", help="compare each arm with this one only")
    add("--at-step", type=float, metavar="N", help="score every run at this step")
    add("--experiment", metavar="FILE", help="default: experiments/STUDY.yaml")
    add("--width", type=float, default=6.4, metavar="INCHES", help="of figures")
    add("--font", default="DejaVu Sans", metavar="FAMILY")
    add("--font-size", type=float, default=9, metavar="POINTS")
    add("--smooth", type=int, default=1, metavar="N", help="points in a curve's trailing mean")
    add(
        "--name",
        nargs=2,
        action="append",
        default=[],
        metavar=("ARM", "NAME"),
        help="rename an arm",
    )
    add("--order", nargs="+", default=(), metavar="ARM", help="these arms first")
    args = parser.parse_intermixed_args(argv)
    if args.at_step is not None and not 0 <= args.at_step < 2**62:
        raise InputError("--at-step must be a number of steps")
    folder, filters = folder_and_filters(args.words)

    matplotlib.use("agg")
    from rl.reporting.report import report
    from rl.reporting.style import Style

    style = Style(args.width, args.font, args.font_size, dict(args.name), args.order, args.smooth)
    at_step = None if args.at_step is None else int(args.at_step)
    options = {"baseline": args.baseline, "at_step": at_step, "experiment": args.experiment}
    for path in report(folder, *filters, out=args.out, style=style, **options):
        print(f"Report: {path / 'index.html'}")
    return 0
