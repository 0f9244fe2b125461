"""Play a trained agent."""

from pathlib import Path

from rl.cli import Parser
from rl.errors import InputError
from rl.store.filters import finished, folder_and_filters, scan
from rl.trained import Trained
from rl.view import play, text


def main(argv: list[str]) -> int:
    parser = Parser("watch", "If several runs match, the one that finished last is played.")
    parser.add_argument("words", nargs="*", metavar="RUN|FILTER", help="a folder, and filters")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--gif", type=Path, metavar="FILE", help="save the episodes as a GIF")
    where.add_argument("--window", action="store_true", help="play in a window, not the terminal")
    parser.add_argument("--episodes", type=int, default=1, metavar="N", help="episodes to play")
    parser.add_argument(
        "--fps",
        type=float,
        help="frames per second (default: 5 on discrete tasks and boards, else 30)",
    )
    parser.add_argument("--rows", type=int, default=100, metavar="N", help="Q-table rows to print")
    args = parser.parse_intermixed_args(argv)
    if args.episodes < 1 or not (args.fps is None or args.fps > 0):
        raise InputError("--episodes and --fps must be above 0")
    if args.gif and not args.gif.parent.is_dir():
        raise InputError(f"there is no folder {args.gif.parent}")
    folder, filters = folder_and_filters(args.words)
    row = max(finished(scan(folder, filters), folder, filters), key=lambda row: row["time"])
    agent = Trained(row["path"], images=bool(args.gif or args.window))
    if agent.task.spec.sizes and getattr(agent.agent, "estimates_values", True):
        text.show(text.q_table(agent.task.mdp, agent.q_table(), args.rows))
    print(f"{row['task']}, {row['arm']}, seed {row['seed']} ({row['run']})")

    fps = args.fps or (5 if agent.task.spec.sizes or text.is_board(agent.task.spec) else 30)
    if args.gif:
        viewer = play.gif(agent, fps, args.gif)
    else:
        viewer = (play.window if args.window else play.terminal)(agent, fps)
    with viewer as see:
        episodes = list(play.play(agent, args.episodes, see))
    print()
    for earned, length, truncated in episodes:
        print(f"Return {earned:g} in {length} steps" + " (time limit)" * truncated)
    if args.gif:
        print(f"GIF: {args.gif}")
    return 0
