"""Print a finite task's exact values."""

from rl import api
from rl.cli import Parser, spelled
from rl.errors import InputError
from rl.view import text


def main(argv: list[str]) -> int:
    parser = Parser("solve", f"example: {spelled('solve')} env=student --policy uniform --after 2")
    api.add_flags(parser)
    parser.add_argument(
        "--policy", default="optimal", choices=["optimal", "uniform"], help="the policy to evaluate"
    )
    parser.add_argument(
        "--after", type=int, metavar="N", help="also print each state's probability after N steps"
    )
    parser.add_argument("--figure", metavar="FILE", help="draw a grid's values and policy")
    parser.add_argument(
        "--rows", type=int, default=100, metavar="N", help="the most states to list"
    )
    args = parser.parse_intermixed_args(argv)
    if args.figure and not args.figure.lower().endswith((".png", ".pdf", ".svg")):
        raise InputError("--figure takes a .png, .pdf or .svg file")
    folders = [f"--config-dir={folder}" for folder in args.config_dir]
    folders += [f"--config-name={args.config_name}"] if args.config_name else []
    exact = api.solve(*folders, *args.overrides, policy=args.policy)
    mdp, policy = exact.mdp, exact.policy.to_numpy()
    if args.figure and mdp.cells is None:
        raise InputError("--figure draws grid worlds, and this task is not one")

    columns = {"V": exact.v.to_numpy()}
    if args.after is not None:
        columns[f"after {args.after}"] = exact.after(args.after).to_numpy()
    print(f"The {args.policy} policy at gamma {exact.gamma:g}: start value {exact.start_value:.7g}")
    text.show(text.q_table(mdp, exact.q.to_numpy(), args.rows, **columns))
    if mdp.cells is not None and args.policy == "optimal":
        path = mdp.likeliest_path(policy)
        if max(mdp.cells.shape) <= text.VIEW:
            text.show(text.grid(mdp, policy))
        if path[-1] not in path[:-1]:
            print(f"Its likeliest path takes {len(path) - 1} steps.")
    if args.figure:
        from matplotlib.figure import Figure

        from rl.reporting.grids import draw_grid

        canvas = Figure(figsize=(7, 5), layout="constrained")
        draw_grid(canvas.subplots(), mdp, columns["V"], policy > 0, "V")
        canvas.savefig(args.figure, dpi=170, bbox_inches="tight")
        print(f"Figure: {args.figure}")
    return 0
