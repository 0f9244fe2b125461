"""What makes a run anew, and what does not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import EXAMPLES, ROOT, edit, run, stamps, tdlab, write

import rl
from rl.jit import bind, part

TASK = """
from typing import NamedTuple
from rl.core import Spec
from rl.jit import part
from prize import PRIZE

@part
class Paying(NamedTuple):
    unused: int = 0
    spec = Spec(n_actions=1, sizes=(1,))
    def reset(self):
        return 0
    def step(self, action):
        return 0, PRIZE, True, False
"""


@pytest.fixture
def own_task():
    Path("conf/env").mkdir(parents=True)
    Path("conf/env/paying.yaml").write_text("_target_: paying.Paying\nbudget: {steps: 5}\n")
    Path("conf/paying.py").write_text(TASK)
    Path("conf/prize.py").write_text("PRIZE = 1.0\n")
    before = list(sys.path)
    yield
    sys.path[:] = before
    for name in "paying", "prize", "mine":
        sys.modules.pop(name, None)


def finals():
    return rl.summarize("runs").query("metric == 'final_return'")[["n", "mean"]].values.tolist()


@pytest.mark.parametrize("same_process", [True, False])
def test_an_edit_runs_anew_and_a_revert_brings_the_old_runs_back(own_task, same_process):
    def again():
        if same_process:
            run("env=paying agent=random", "conf")
        else:
            tdlab("run --config-dir conf env=paying agent=random")

    again()
    original = stamps()
    edit("conf/prize.py", "1.0", "20.0")  # a file that the compiled code only imports from
    again()
    assert finals() == [[1, 20]] and len(stamps()) == 2
    assert [path.parent for path in Path.cwd().rglob("*tfevents*")] == [
        Path(rl.load_runs().path[0])
    ]
    edit("conf/prize.py", "20.0", "1.0  # as it was")
    again()
    assert finals() == [[1, 1]] and len(stamps()) == 2 and original.items() < stamps().items()
    assert [path.parent for path in Path.cwd().rglob("*tfevents*")] == [
        Path(rl.load_runs().path[0])
    ]


def test_a_report_counts_superseded_runs_and_flags_shared_code(own_task, interpreted):
    write("conf/agent/mine.yaml", "_target_: mine.mine\nx: 0")
    code = "from rl.agents.uniform import uniform\ndef mine(spec, rng, x):\n"
    for tail, xs in ("", "1,2"), ("or None", "1"):
        write("conf/mine.py", f"{code}    return uniform(spec, rng) {tail}")
        run(f"env=paying agent=mine agent.x={xs}", "conf")
    text = (rl.report()[0] / "report.md").read_text()
    assert "have changed: 1." in text and "shared code or data differs (mine)" in text
    assert rl.load_runs().task.nunique() == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "harmless"),
    [
        ("prize.py", "1.0", "20.0", "0.5 + 0.5"),
        pytest.param("tip.txt", "0", "5", "0.0", marks=pytest.mark.slow),
    ],
)
def test_arms_from_before_and_after_an_edit_to_their_task_are_not_compared(
    own_task, interpreted, file, old, new, harmless
):
    write("conf/tip.txt", "0")
    edit("conf/prize.py", "1.0", "1.0 + float(open('conf/tip.txt').read())")
    words = "env=paying seed=0,1 workers=1"
    run(f"{words} agent=random,sarsa", "conf")
    assert len(rl.compare("runs"))
    for before, after, verified in (old, new, False), (new, harmless, True):
        edit(f"conf/{file}", before, after)
        run(f"{words} agent=random", "conf")
        assert rl.compare("runs").empty
        rl.verify("runs", "agent=sarsa")
        assert rl.compare("runs").empty != verified
        if not verified:
            assert "paying was edited between runs" in (rl.report()[0] / "report.md").read_text()


@pytest.mark.parametrize("key", ["env.unused", "agent.initial_value"])
def test_a_key_that_follows_the_seed_neither_splits_a_task_nor_hides_an_edit(
    own_task, interpreted, key
):
    write("conf/tip.txt", "0")
    edit("conf/prize.py", "1.0", "float(open('conf/tip.txt').read())")
    words = f"env=paying '++{key}=${{seed}}' workers=1"
    run(f"{words} agent=sarsa seed=0,1", "conf")
    run(f"{words if 'env' in key else 'env=paying'} agent=q_learning seed=2,3", "conf")
    assert rl.load_runs().task.nunique() == 1
    write("conf/tip.txt", "5")
    run(f"{words} agent=sarsa seed=0,1", "conf")
    assert rl.load_runs().task.nunique() == 2


def test_a_further_data_file_makes_another_task(own_task, interpreted):
    pays = (
        "from pathlib import Path\nPRIZE = sum(float(x.read_text()) for x in Path().glob('*.txt'))"
    )
    for name, agent in ("a", "random"), ("b", "sarsa"):
        write("conf/prize.py", pays)
        write(f"{name}.txt", "1")
        run(f"env=paying agent={agent}", "conf")
    assert finals() in ([[1, 1], [1, 2]], [[1, 2], [1, 1]]) and rl.compare("runs").empty


def test_arms_on_different_maps_are_not_compared():
    Path("map.txt").write_text("S.G")
    run("env=grid env.map=map.txt agent=sarsa,q_learning steps=50 seed=0,1")
    assert len(rl.compare("runs"))
    Path("map.txt").write_text("S..G")
    run("env=grid env.map=map.txt agent=sarsa steps=50 seed=0,1")
    assert rl.load_runs().task.nunique() == 2 and rl.compare("runs").empty
    Path("map.txt").unlink()
    assert {len(rl.load_agent(path).q_table()) for path in rl.load_runs().path} == {3, 4}


def test_only_the_source_that_a_run_uses_counts_or_is_recorded():
    for name in "rl", "conf":
        shutil.copytree(ROOT / name, name)
    Path("secrets.txt").write_text("old")
    git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm t"
    subprocess.run(git, shell=True, check=True)
    options = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path.cwd())}}
    command = "run env=cartpole agent=sarsa steps=20 eval.every=20"
    tdlab(command, **options)
    edit("secrets.txt", "old", "hunter2")
    edit("rl/agents/tabular/q_learning.py", "0.0 if", "1.0 if")
    edit("rl/analysis/stats.py", "ALPHA = 0.05", "ALPHA = 0.01")
    edit("rl/agents/tabular/sarsa.py", '"""SARSA (', '# A comment.\n\n"""Reworded (')
    assert "0 trained now" in tdlab(f"{command} workers=3", **options)
    edit("rl/agents/tabular/sarsa.py", "return 0.0", "return 0.5")
    assert "1 trained now" in tdlab(command, **options)
    diff = Path(rl.load_runs().path[0], "code.diff").read_text()
    assert "+            return 0.5" in diff and diff.count("diff --git") == 1


def test_namesakes_run_their_own_code():
    def define(factor):
        @part
        class Twin(NamedTuple):
            x: float

            def value(self):
                return factor * self.x

        return Twin(1.0)

    assert [bind(lambda twin: twin.value(), define(n))() for n in (2, 3)] == [2, 3]


def test_a_users_compiled_reads_are_checked():
    script = (
        "import numpy as np; from rl.jit import kernel\n"
        "try: kernel(lambda a: a[5])(np.zeros(2))\n"
        "except IndexError: print('caught')"
    )
    env = {key: value for key, value in os.environ.items() if key != "NUMBA_BOUNDSCHECK"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "caught\n"


def test_bound_parts_share_their_arrays_and_generator_with_python():
    def draw(out, rng):
        out[0] = rng.random()

    out, rng = np.zeros(1), np.random.default_rng(0)
    bind(draw, out, rng)()
    assert [out[0], rng.random()] == np.random.default_rng(0).random(2).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "margin"),
    [
        ("env=maze agent=monte_carlo steps=3000", 1),
        ("env=maze agent=soft_q steps=3000", 1),
        ("env=maze agent=qr_dqn steps=1500", 1),
        ("env=inventory agent=q_learning", 5),
        ("env=drift agent=q_learning", 50),
    ],
)
def test_the_examples_beat_random(words, margin):
    words += " eval.every=1e6 eval.episodes=200"
    learner, random = (run(f"{words} {other}", EXAMPLES) for other in ("", "agent=random"))
    means = [
        rl.summarize(runs).query("metric == 'final_return'")["mean"].item()
        for runs in (learner, random)
    ]
    assert means[0] > means[1] + margin
    obs = [0.5] if "drift" in words else 0
    assert np.ptp(rl.load_agent(learner.path[0]).q_values(obs)) > 0


def test_a_session_recovers_from_a_typo(own_task):
    edit("conf/paying.py", "n_actions=1", "n_action=1")
    with pytest.raises(rl.InputError, match="n_action"):
        run("env=paying agent=random", "conf")
    edit("conf/paying.py", "n_action=1", "n_actions=1")
    assert list(run("env=paying agent=random", "conf").status) == ["finished"]
