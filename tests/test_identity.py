"""Old work never passes for new, and good work stays within reach."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, edit, final, run, stamps, tdlab, train, write

import rl
from rl.origin import provenance, sources

SHOP = """
import gymnasium as gym
import numpy as np

class Shop(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    def __init__(self, price, file):
        self.price = price + float(np.loadtxt(file)) + float(open("tax.txt").read())
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, self.price, True, False, {}
"""
FILES = {
    "shop.py": SHOP,
    "markup.py": "import gymnasium as gym\nclass Markup(gym.RewardWrapper):\n"
    "    def reward(self, reward):\n        return reward + 10",
    "factory.py": "import shop, markup\ndef make(**keys):\n"
    "    return markup.Markup(shop.Shop(keys.pop('price') + 100, **keys))",
    "catalogue.py": "import gymnasium as gym\n"
    "gym.register('Shop-v0', 'factory:make', kwargs={'price': 1000})",
    "tax.txt": "1",
    "tip.txt": "0.5",
}
SHOPPING = "env=gym env.id=catalogue:Shop-v0 env.kwargs.file=tip.txt agent=random steps=2"
COMPILED = """
from typing import NamedTuple
import numpy as np
from rl.core import Spec
from rl.jit import part

PAY = np.loadtxt("pay.txt", ndmin=1)

@part
class Paying(NamedTuple):
    unused: int = 0
    spec = Spec(n_actions=1, sizes=(1,))
    def reset(self):
        return 0
    def step(self, action):
        return 0, PAY[0], True, False
"""
AGENT = """
import numpy as np

class Mine:
    def __init__(self, spec):
        self.q = np.zeros(spec.n_actions)
    def act(self, obs, clock):
        return 1
    def learn(self, t, clock):
        self.q[t.action] += 1
    def q_values(self, obs):
        return self.q
    def state_dict(self):
        return {"q": self.q}
    def load_state_dict(self, state):
        self.q = state["q"]
"""
MINE = "env=corridor agent=mine steps=20"


@pytest.fixture(autouse=True)
def own_modules():
    before = list(sys.path)
    yield
    sys.path[:] = before
    for name in "shop", "markup", "factory", "catalogue", "mine", "paying":
        sys.modules.pop(name, None)


@pytest.fixture
def mine():
    write("conf/agent/mine.yaml", "_target_: mine.Mine")
    write("conf/mine.py", AGENT)
    return run(f"{MINE} seed=0,1,2", "conf")


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_each_edit_to_a_gymnasium_task_runs_anew_and_is_named(capsys):
    for name, text in FILES.items():
        write(name, text)
    assert final(run(SHOPPING)) == [price := 1111.5]
    for name, old, new, rise in [
        ("factory.py", "100", "200", 100),
        ("markup.py", "10", "20", 10),
        ("catalogue.py", "1000", "2000", 1000),
        ("tax.txt", "1", "2", 1),
        ("tip.txt", "0.5", "0.75", 0.25),
    ]:
        edit(name, old, new)
        assert final(run(SHOPPING)) == [price := price + rise]
        assert f"place:\n  {name} changed\nIf" in capsys.readouterr().err
    assert "1 already done" in tdlab(f"run {SHOPPING}")


def test_data_in_compiled_code_is_part_of_its_version_and_of_its_cache():
    write("conf/env/paying.yaml", "_target_: paying.Paying\nbudget: {steps: 5}")
    write("paying.py", COMPILED)
    for pay in 1, 7:
        write("pay.txt", str(pay))
        tdlab(f"run -cd conf env=paying agent=random out=paid{pay}")
        assert final(rl.load_runs(f"paid{pay}")) == [pay]
    assert "pay.txt changed" in tdlab("run -cd conf env=paying agent=random out=paid1 --dry-run")
    imported_first = "import paying, rl; rl.run('-cd', 'conf', 'env=paying', 'agent=random')"
    subprocess.run([sys.executable, "-c", imported_first], check=True)
    assert rl.load_runs().version[0] == rl.load_runs("paid7").version[0]


def test_a_stored_agent_says_which_file_was_edited(mine):
    edit("conf/mine.py", "return self.q\n", "return -self.q\n")
    with pytest.warns(rl.StoreWarning, match=r"conf.mine\.py changed"):
        rl.load_agent(mine.path[0])


def test_a_run_without_compilation_has_its_own_version():
    tdlab(command := "run agent=sarsa steps=20 eval.every=20")
    output = tdlab(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert "with NUMBA_DISABLE_JIT" in output and "1 trained now" in output
    assert set(rl.load_runs("runs", "superseded=true,false").backend) == {"compiled", "python"}


def test_superseded_runs_can_be_reported_and_never_pass_for_current(mine):
    edit("conf/mine.py", "return 1", "return 0")
    new = run(MINE, "conf")
    for filter in "superseded=true", f"version={mine.version[0]}":
        text = (rl.report("runs", filter)[0] / "report.md").read_text()
        assert "Runs: 3." in text and f"superseded runs, of version {mine.version[0]}" in text
    both = rl.summarize(rl.load_runs("runs", "superseded=true,false"))
    assert sorted(both.query("metric == 'final_return'").n) == [1, 3]
    tdlab(f"runs rm version={new.version[0]} --yes")
    assert rl.load_runs().empty and len(rl.load_runs(Path(mine.path[0]).parent)) == 3


def test_a_version_with_no_result_supersedes_nothing(mine):
    edit("conf/mine.py", "t.action", "t.acton")
    with pytest.warns(rl.StoreWarning, match="acton"):
        assert list(run(MINE, "conf").status) == ["failed"]
    assert list(rl.load_runs().path) == list(mine.path)
    assert all(list(Path(path).glob("*tfevents*")) for path in mine.path)
    assert "acton" in tdlab("runs show status=failed")
    assert "has no result yet" in (rl.report()[0] / "report.md").read_text()


def test_verify_carries_runs_across_a_new_numpy(monkeypatch, capsys):
    words = "env=cliff agent=sarsa,q_learning episodes=20"
    old, version = run(f"{words} seed=range(4)"), provenance._version
    monkeypatch.setattr(provenance, "_version", lambda x: "2.99" if x == "numpy" else version(x))
    run("env=cliff agent=sarsa episodes=20 seed=3,4")
    assert f"numpy was {np.__version__} and is now 2.99" in capsys.readouterr().err
    assert len(rl.load_runs()) == 6
    before = stamps()
    assert sorted(rl.verify().result) == ["current", "verified", "verified"]
    assert list(rl.load_runs().seed) == [0, 1, 2, 3, 0, 1, 2, 3, 4]
    assert set(old.path) - set(run(f"{words} seed=range(4)").path) == {old.path[7]}
    assert stamps() == before
    text = (rl.report()[0] / "report.md").read_text()
    assert "verified since: " in text and "shared code or data differs" not in text


def test_verify_tells_a_harmless_edit_from_another(mine):
    edit("conf/mine.py", "+= 1", "+= 2")
    assert "differs at step 1" in " ".join(tdlab("runs verify", status=1).split())
    assert "To run: 3 of 3" in tdlab(f"run -m -cd conf {MINE} seed=0,1,2 -n")
    edit("conf/mine.py", "+= 2", "+= 2 - 1")
    assert "3 verified" in tdlab("runs verify")
    assert "1 trained now, 3 already done" in tdlab(f"run -m -cd conf {MINE} seed=0,1,2,3")
    assert rl.summarize("runs").n.max() == 4


def test_a_release_may_reword_messages_add_keys_and_move_modules():
    for name in "rl", "conf":
        shutil.copytree(ROOT / name, name)
    options = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path.cwd())}}
    tdlab(command := "run env=cartpole steps=20 eval.every=20", **options)
    edit("rl/errors.py", "did you mean", "perhaps")
    edit("rl/locks.py", "wait: bool", "wait: bool = True")
    edit("rl/agents/deep/config.py", "must be at least", "cannot be below")
    assert "0 trained now" in tdlab(command, **options)

    edit("conf/agent/dqn.yaml", "tau: 1.0", "tau: 1.0\nnovelty: 0")
    edit("rl/agents/deep/config.py", "    replay: bool", "    novelty: int = 0,\n    replay: bool")
    Path("rl/agents/deep/config.py").rename("rl/agents/deep/keys.py")
    for path in [*Path("rl").rglob("*.py"), Path("conf/agent/dqn.yaml")]:
        path.write_text(path.read_text().replace("deep.config", "deep.keys"))
    assert "Return" in tdlab("watch --fps 1000", **options)
    assert "1 verified" in tdlab("runs verify", **options)
    assert "0 trained now" in tdlab(command, **options)
    assert "1 trained now" in tdlab(f"{command} seed=1", **options)
    assert rl.load_runs().arm.tolist() == ["dqn", "dqn"]


@pytest.mark.parametrize("agent", ["shadowed", "around_dqn"])
def test_all_that_an_agent_learned_is_kept(agent):
    words = f"env=corridor agent={agent} steps=30"
    stored, trained = rl.load_agent(run(words).path[0]), train(words).agent
    assert stored.q_values(0).any() and (stored.q_values(0) == trained.q_values(0)).all()


def test_a_record_has_stable_names_its_backend_and_its_time():
    runs = run("env=corridor agent=sarsa,plain,dqn agent.backend=torch steps=20")
    assert list(runs.backend) == ["torch", "python", "compiled"] and (runs.seconds > 0).all()
    record = json.loads(Path(runs.path[2], "run.json").read_text())
    assert [record["config"][x]["_target_"] for x in ("agent", "env")] == [
        "tdlab:sarsa",
        "tdlab:grid",
    ]


LEVELS = """
from pathlib import Path
import numpy as np
from rl.core import Spec

class Level:
    spec = Spec(1, sizes=(1,))
    def __init__(self, rng, label: int = 0):
        if not Path("made.npy").exists():
            np.save("made.npy", 0.0)
        self.pay = float(Path(f"pay{rng.integers(3)}.txt").read_text()) + np.load("made.npy")
    def reset(self):
        return 0
    def step(self, action):
        return 0, self.pay, True, False
"""


@pytest.mark.parametrize("label", ["0", pytest.param("${seed}", marks=pytest.mark.slow)])
def test_a_file_that_only_some_seeds_read_counts(label):
    write("conf/env/level.yaml", "_target_: paying.Level\nlabel: 0\nbudget: {steps: 2}")
    write("conf/paying.py", LEVELS)
    command = f"run -m -cd conf env=level 'env.label={label}' agent=random"
    for n in range(3):
        write(f"pay{n}.txt", "1")
    tdlab(f"{command} seed=range(8)")
    assert "0 trained now" in tdlab(f"{command} seed=range(8)")
    write("pay1.txt", "9")
    assert "pay1.txt changed" in tdlab("runs verify", status=1)
    assert "pay1.txt changed" in tdlab(f"{command} seed=range(4,12)")
    tdlab("runs verify")
    runs = rl.load_runs()
    assert list(runs.seed) == list(range(4, 12)) and set(final(runs)) == {1, 9}


def test_verify_uses_the_code_of_a_copied_project(mine):
    shutil.copytree(".", "../copy" + Path.cwd().name)
    os.chdir("../copy" + Path.cwd().name)
    edit("conf/mine.py", "+= 1", "+= 2")
    assert "3 differs" in tdlab("runs verify", status=1)


def test_verify_does_not_bring_back_a_version_whose_map_is_gone():
    for layout in "S.G", "S..G":
        write("map.txt", layout)
        runs = run("env=grid env.map=map.txt agent=sarsa steps=50")
    Path("map.txt").unlink()
    assert sorted(rl.verify().result) == ["current", "skipped"]
    assert list(rl.load_runs().path) == list(runs.path)


def test_only_a_raises_text_is_left_out_of_a_version():
    def digest(argument):
        write("conf/mine.py", f"def f():\n    raise StopIteration({argument})")
        sources.search([Path("conf").absolute()])
        return sources.trace(["mine"]).digests["mine"]

    assert digest("'a'") == digest("f'b {f}'") != digest(1) != digest(2)
