"""The sections that work on stored runs."""

from collections.abc import Iterator
from pathlib import Path

from scripts.bench.measure import CLIFF, SIX, Cost, Row, best, command, in_release, peer, python

SEARCH = """overrides: env=cliff agent=sarsa episodes=1 eval.episodes=1
tune:
  search: agent.lr=tag(log,interval(1e-3,1)) agent.n_step=interval(1,8)
    agent.epsilon=interval(0,1) agent.initial_value=interval(-9,0)
  seed: range(1000,1003)
  trials: {}
"""


def reports() -> Iterator[Row]:
    command(SIX, 2)
    command(f"{SIX} out=old", 2, True, **in_release())
    for cores, goal in (2, 2), (1, None):
        theirs = min(
            command("analyze old --out old_reports", cores, True, **in_release()) for _ in range(4)
        )
        ours = best("analyze", cores, keep=True, repeats=4)
        yield Row(
            f"report on 6 runs, {['one core', 'two cores'][cores - 1]}", ours, "0.1.0", theirs, goal
        )
    command(f"{CLIFF} seed=range(1000)", 2)
    table = "rl.load_episodes().merge(rl.load_runs()[['run', 'agent']])"
    python(f"{table}[['agent', 'episode', 'return']].to_csv('episodes.csv')")
    ours, seaborn = best("analyze", keep=True, repeats=2), peer("seaborn_curves episodes.csv")
    yield Row("report on 2000 runs, one core", ours, "one seaborn `lineplot`", seaborn, 2)


def scaling() -> Iterator[Row]:
    def rates(n: int) -> str:
        return ",".join(str(i / n) for i in range(1, n + 1))

    one = "run -m env=cliff agent=q_learning"
    sizes = {
        "200 arms of 10 seeds": [f"{one} seed=range(10) agent.lr={rates(n)}" for n in (20, 200)],
        "10,000 runs": [f"{CLIFF} seed=range({n})" for n in (500, 5000)],
        "100 million episodes": [f"run env=max_bias agent=sarsa episodes={n}" for n in (1e7, 1e8)],
    }
    for name, commands in sizes.items():
        costs = []
        for words in commands:
            command(words, 2)
            costs.append(best("analyze", keep=True, repeats=2))
        eleven = costs[0]._replace(seconds=11 * costs[0].seconds)
        yield Row(f"report on {name}", costs[1], "11 × a tenth of them", eleven, 1)
        if name == "10,000 runs":
            yield Row(
                "`runs ls` on 10,000 runs", best("runs ls", keep=True), "the limit", Cost(2, 0), 1
            )


def loading() -> Iterator[Row]:
    command(f"{CLIFF} seed=range(1000)", 2)
    reader, ours = peer("tensorboard_reader runs"), python("rl.load_scalars()", "rl.load_runs")
    theirs = reader._replace(seconds=2000 * reader.seconds)
    yield Row("`rl.load_scalars`, 2000 runs", ours, "TensorBoard's reader", theirs)
    yield Row("`rl.load_episodes`, 2000 runs", python("rl.load_episodes()", "rl.load_runs"))


def tracking() -> Iterator[Row]:
    Path("conf/sweep").mkdir(parents=True, exist_ok=True)
    costs = []
    for trials in 10, 110:
        Path("conf/sweep/search.yaml").write_text(SEARCH.format(trials))
        costs.append(best("run -m --config-dir conf sweep=search", 2, repeats=2))
    trial = costs[1]._replace(seconds=(costs[1].seconds - costs[0].seconds) / 100)
    yield Row(
        "a search's trial, with three runs of one episode", trial, "the limit", Cost(0.05, 0), 1
    )
