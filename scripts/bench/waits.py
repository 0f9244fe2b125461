"""The short waits, against the first release: compiling, starting, and calls in a notebook."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from scripts.bench.measure import ROOT, SIX, Cost, Row, command, discard, in_release, python
from scripts.maps import room

SECOND = {
    "agent, Q-learning": "agent=q_learning",
    "agent, Dyna-Q": "agent=dyna_q",
    "task, CartPole": "env=cartpole",
    "task, Gymnasium's Acrobot": "env=gym env.id=Acrobot-v1 eval.every=1e9 eval.episodes=1",
    "network, a user's module with LayerNorm": "agent.network._target_=networks.normed",
    "optimizer, RMSprop": "agent.optimizer._target_=torch.optim.RMSprop",
}


def _sides() -> list[dict[str, str]]:
    """Our environment and 0.1.0's, each with a cache of its own."""
    return [{"NUMBA_CACHE_DIR": "cache"}, {"NUMBA_CACHE_DIR": "old_cache", **in_release()}]


def _both(time: Callable[..., Cost], repeats: int) -> tuple[Cost, str, Cost]:
    ours, theirs = zip(*([time(side) for side in _sides()] for _ in range(repeats)))
    return min(ours), "0.1.0", min(theirs)


def _twice(words: str, side: dict[str, str]) -> tuple[Cost, Cost]:
    """A command's first run and a later one, on a copy of the side's cache."""
    discard("copy")
    side = side | {"NUMBA_CACHE_DIR": shutil.copytree(side["NUMBA_CACHE_DIR"], "copy")}
    return command(words, 2, False, **side), command(words, 2, False, **side)


def _compiling(first: Sequence[Cost], later: Sequence[Cost]) -> Cost:
    """The best of each. The least difference would be that of the slowest later run."""
    return min(first)._replace(seconds=min(first).seconds - min(later).seconds)


def waits() -> Iterator[Row]:
    def first_use(side: dict[str, str]) -> Cost:
        discard(side["NUMBA_CACHE_DIR"])
        return command(SIX, 2, False, **side)

    yield Row("the README's command, on first use", *_both(first_use, 2), 1.5)
    yield Row("the same later", *_both(lambda side: command(SIX, 2, False, **side), 5), 1)
    yield Row(
        "a run of one step", *_both(lambda side: command("run steps=1", 2, False, **side), 5), 1
    )

    shutil.copytree(ROOT / "scripts/bench/own", ".", dirs_exist_ok=True)
    for name, words in SECOND.items():
        turns = [[_twice(f"run {words} steps=1000", side) for side in _sides()] for _ in range(5)]
        ours, theirs = (_compiling(*zip(*pairs)) for pairs in zip(*turns))
        yield Row(f"compiling a second {name}", ours, "0.1.0", theirs, 2)

    Path("10.txt").write_text(room(10))
    for name, call in [
        ("`rl.solve`, 10×10", "rl.solve('env=grid', 'env.map=10.txt')"),
        (
            "`rl.run`, 3 cliff seeds",
            "rl.run('env=cliff', 'agent=q_learning', 'seed=0,1,2', f'out=runs/{time.time_ns()}')",
        ),
    ]:

        def warm(side: dict[str, str], call: str = call) -> Cost:
            cost = python(f"for _ in range(20): {call}", call, 2, **side)
            return cost._replace(seconds=cost.seconds / 20)

        yield Row(f"{name}, in a warm process", *_both(warm, 7), 3)
