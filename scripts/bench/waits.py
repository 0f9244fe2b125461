"""The short waits, against the first release: compiling, starting, and calls in a notebook."""

import shutil
from collections.abc import Callable, Iterator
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


def _both(time: Callable[..., Cost], repeats: int) -> tuple[Cost, str, Cost]:
    """`time` gets the environment of each side in turn, and each has a cache of its own."""
    sides = {"NUMBA_CACHE_DIR": "cache"}, {"NUMBA_CACHE_DIR": "old_cache", **in_release()}
    ours, theirs = zip(*([time(side) for side in sides] for _ in range(repeats)))
    return min(ours), "0.1.0", min(theirs)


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

        def compiling(side: dict[str, str], words: str = f"run {words} steps=1000") -> Cost:
            discard("copy")
            side = side | {"NUMBA_CACHE_DIR": shutil.copytree(side["NUMBA_CACHE_DIR"], "copy")}
            first, *later = (command(words, 2, False, **side) for _ in range(3))
            return first._replace(seconds=first.seconds - min(later).seconds)

        yield Row(f"compiling a second {name}", *_both(compiling, 2), 2)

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
