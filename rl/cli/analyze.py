"""Turn stored runs into a report."""

import shlex
from typing import Any

from rl.cli import Parser, spelled
from rl.cores import cores
from rl.errors import InputError
from rl.store.filters import folder_and_filters


def main(argv: list[str]) -> int:
    parser = Parser("analyze", "Write filters like config overrides: study=cliff agent=dqn,sarsa")
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        metavar="RUNS|FILTER",
        help="which runs: a folder (default: runs), and filters such as study=cliff",
    )
    add("--out", default="reports", metavar="DIR", help="write to DIR/STUDY (default: reports)")
    add("--baseline", metavar="ARM", help="compare each arm with this one only")
    add("--at-step", type=float, metavar="N", help="score every run at this step")
    add("--experiment", metavar="FILE", help="the study's claims (default: experiments/STUDY.yaml)")
    add("--width", type=float, default=6.4, metavar="INCHES", help="figure width (default: 6.4)")
    add("--font", default="DejaVu Sans", metavar="FAMILY", help="the font of figures")
    add("--font-size", type=float, default=9, metavar="POINTS", help="in figures (default: 9)")
    add("--smooth", type=int, metavar="N", help="smooth curves with a moving average of N points")
    bands = "bootstrap", "t", "se", "iqm", "none"
    help_ = "the band around curves (default: bootstrap, or each seed's line if under ten seeds)"
    add("--band", choices=bands, help=help_)
    add("--x", choices=["step", "episode", "seconds"], help="the x axis of curves")
    add("--metric", help="the metric that the report's first table shows")
    repeated: Any = {"action": "append", "default": []}
    help_ = "rename an arm, a task or a metric"
    add("--name", nargs=2, metavar=("LABEL", "NAME"), help=help_, **repeated)
    help_ = "the returns that get the normalised scores 0 and 1 on this task"
    add("--reference", nargs=3, metavar=("TASK", "LOW", "HIGH"), help=help_, **repeated)
    add("--order", nargs="+", default=(), metavar="ARM", help="list these arms first")
    args = parser.parse_intermixed_args(argv)
    if args.at_step is not None and not 0 <= args.at_step < 2**62:
        raise InputError("--at-step must be a number of steps")
    folder, filters = folder_and_filters(args.words)

    try:
        references = {task: (float(low), float(high)) for task, low, high in args.reference}
    except ValueError:
        raise InputError("--reference takes a task and two numbers") from None

    from rl.reporting.report import report
    from rl.reporting.style import Style

    look = (
        args.width,
        args.font,
        args.font_size,
        dict(args.name),
        args.order,
        args.smooth,
        args.band,
    )
    options = {key: getattr(args, key) for key in ("out", "baseline", "experiment", "metric", "x")}
    options |= {
        "at_step": None if args.at_step is None else int(args.at_step),
        "style": Style(*look),
    }
    options |= {
        "references": references,
        "workers": cores(),
        "command": f"{spelled('analyze')} {shlex.join(argv)}".strip(),
    }
    for path in report(folder, *filters, **options):
        print(f"Report: {path / 'index.html'}")
    return 0
