"""Stored runs of every released format open whole, and meet today's commands."""

import ast
import hashlib
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import CUSTOM, ROOT, run

import rl
from rl.origin import syntax

STORED = ROOT / "tests/stored"
COMMANDS = (STORED / "upgrade/commands.txt").read_text().splitlines()
pytestmark = pytest.mark.filterwarnings("error::rl.StoreWarning")


def contents(pattern):
    return {path: path.read_bytes() for path in Path("runs").glob(pattern) if path.is_file()}


@pytest.mark.parametrize("format", [1, 2])
def test_runs_open_whole_and_are_not_rewritten(format):
    shutil.copytree(STORED / f"format_{format}/default", "runs/default")
    before, runs = contents("**/*"), rl.load_runs()
    assert list(runs.arm) == ["dqn", "sarsa"] and set(runs.status) == {"finished"}
    assert list(runs.backend.fillna("")) == ["compiled" * (format == 2)] * 2
    for row in runs.itertuples():
        record = json.loads(Path(row.path, "run.json").read_text())
        episodes = rl.load_episodes(row.path)
        assert record["format"] == format
        assert len(episodes) == record["episode"] and episodes["return"].max() == 1
        assert rl.load_scalars(row.path).groupby("tag").value.last()["exact/regret"] == 0
        agent = rl.load_agent(row.path)
        assert [agent.act(state) for state in range(5)] == [1] * 5
        assert agent.q_values(0).max() == pytest.approx(
            0.6561 + record["final"]["exact/q_bias"], abs=1e-5
        )
    assert (rl.report()[0] / "index.html").exists() and contents("**/*") == before


def test_agents_of_format_1_give_the_values_that_they_gave_then(monkeypatch):
    monkeypatch.syspath_prepend(CUSTOM)
    expected = json.loads((STORED / "format_1_q_values.json").read_text())
    shutil.copytree(STORED / "format_1", "runs")
    runs = rl.load_runs().query("study != 'default'")
    assert set(runs.study + "/" + runs.agent) == expected.keys()
    for row in runs.itertuples():
        obs, q = expected[f"{row.study}/{row.agent}"].values()
        obs = np.full(obs["shape"], 8, np.uint8) if isinstance(obs, dict) else obs
        np.testing.assert_allclose(rl.load_agent(row.path).q_values(obs), q, rtol=1e-5)


def test_a_replay_buffer_of_format_1_holds_its_steps(monkeypatch):
    monkeypatch.syspath_prepend(CUSTOM)
    shutil.copytree(STORED / "format_1_replay", "runs/replay")
    batch = rl.load_agent(rl.load_runs().path[0]).agent.replay.gather(np.arange(7))
    # Nine steps right along a corridor of five, of which the last two overwrote the first.
    assert batch.obs[:, 0].tolist() == [2, 3, 2, 3, 4, 0, 1]
    assert (batch.next_obs == batch.obs + 1).all() and (batch.action == 1).all()
    assert batch.reward.tolist() == (batch.discount == 0).tolist() == [0, 0, 0, 0, 1, 0, 0]


@pytest.fixture
def old_store():
    """What the commands made at the first release."""
    shutil.copytree(STORED / "upgrade", ".", dirs_exist_ok=True)
    Path("store").rename("runs")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda text: text.split()[0])
def test_the_same_command_gives_one_current_arm_for_each_old_one(old_store, command, capsys):
    study = command.split()[0].removeprefix("study=") if "study=" in command else "small"
    old, before = rl.load_runs(f"runs/{study}"), contents("*/*/*/[ars]*")
    scores = rl.scores(old)
    new = rl.run(*shlex.split(command))
    assert "made by an earlier release" in capsys.readouterr().err
    assert list(rl.load_runs(f"runs/{study}").path) == list(new.path) and len(new) == len(old)
    assert before.items() <= contents("*/*/*/[ars]*").items()
    superseded = rl.load_runs(f"runs/{study}", "superseded=true")
    assert sorted(superseded.path) == sorted(old.path)
    assert sorted(rl.scores(superseded).value) == sorted(scores.value)
    if study == "small":
        text = (rl.report("runs/small", "superseded=true")[0] / "report.md").read_text()
        assert "Runs: 2." in text and "planner" in text


def test_verify_carries_the_first_releases_runs(old_store):
    old = rl.load_runs("runs", "study=plain", "agent=sarsa")
    assert list(rl.verify("runs", "study=plain", "agent=sarsa").result) == ["verified"]
    runs = rl.run(*shlex.split(COMMANDS[0]), "agent=sarsa", "seed=0,1,2")
    assert list(runs.path[:2]) == list(old.path) and list(runs.seed) == [0, 1, 2]
    assert len(rl.load_runs("runs", "study=plain", "agent=sarsa").arm.unique()) == 1


def test_a_later_format_is_left_out():
    record = Path(run("agent=random steps=1").path[0], "run.json")
    record.write_text(record.read_text().replace('"format": 2', '"format": 99'))
    with pytest.warns(rl.StoreWarning, match="upgrade"):
        assert rl.load_runs().empty


@pytest.mark.parametrize("key", ["agent.lr=0.2", "agent.lr=0.5 agent.epsilon.end=0.1"])
def test_an_arm_that_took_over_an_old_one_is_not_taken_over_in_turn(old_store, key):
    words = shlex.split(COMMANDS[5])
    first = rl.run(*words)
    rl.run(
        *words, "agent.model=last", "env.action_mask=false", "agent.lr_scale.end=0.05", *key.split()
    )
    assert set(first.path) < set(rl.load_runs("runs/lake").path)


@pytest.mark.parametrize(
    ("python", "expected"),  # from `ast.dump` in that version
    [
        ("3.11", "c7d6541c86e6"),
        ("3.12", "ddf69d4165e6"),
        ("3.13", "da853c3c6074"),
        ("3.14", "da853c3c6074"),
    ],
)
def test_code_hashes_as_it_did_under_the_python_that_stored_it(python, expected):
    code = "import a\nclass A:\n    def f(self, *, x, y=None): return f'{x!r:>3} {y}', [], {**y}"
    text = syntax.dump(ast.parse(code), python)
    assert hashlib.sha256(text.encode()).hexdigest()[:12] == expected
