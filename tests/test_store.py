import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import CUSTOM, ROOT, run, stop_after
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.context import RequestContext
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import backend_context

import rl
from rl.store.agents import pack_agent, read_agent


def board(path, tag):
    return [
        (event.step, event.value) for event in EventAccumulator(str(path)).Reload().Scalars(tag)
    ]


def test_tensorboard_shows_each_step_once_after_a_resume(monkeypatch):
    words = "agent=sarsa steps=1000 log.every=10 eval.every=1000"
    stop_after(words, 505, monkeypatch)
    path = run(words).path[0]
    stored = rl.load_scalars().query("tag == 'train/epsilon'")
    np.testing.assert_allclose(board(path, "train/epsilon"), stored[["step", "value"]], atol=1e-7)
    assert list(stored.step) == list(range(0, 1001, 10))


def test_hparams_show_every_agents_keys():
    run("agent=sarsa steps=10 study=a")
    run("agent=dqn steps=10 study=b")
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory("runs").Reload()
    provider, ctx = data_provider.MultiplexerDataProvider(runs, "runs"), RequestContext()
    context = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    sources = context.hparams_metadata(ctx, ""), context.hparams_from_data_provider(ctx, "", None)
    experiment = context.experiment_from_metadata(ctx, "", True, *sources)
    names = {info.name for info in experiment.hparam_infos}
    assert {
        "agent.bins",
        "agent.buffer_size",
        "agent.hidden",
        "code",
    } <= names and "seed" not in names


def test_every_point_and_episode_is_kept():
    runs = run("env=corridor agent=q_learning steps=25000 log.every=1")
    scalars, episodes = rl.load_scalars(runs), rl.load_episodes(runs)
    assert (scalars.tag == "train/epsilon").sum() == 25001
    lengths = scalars.query("tag == 'train/length'")
    np.testing.assert_array_equal(
        lengths[["episode", "step", "value"]], episodes[["episode", "step", "length"]]
    )
    assert (
        len(rl.load_episodes(run("env=max_bias agent=sarsa episodes=10000 log.every=1e5"))) == 10000
    )


def test_any_nested_state_survives_without_pickles():
    state = {
        "a": {0: (1, None), (2, 3): [np.arange(3), "x", -np.inf]},
        "file": torch.ones(2),
        "n": 2**100,
    }
    np.savez("agent.npz", **pack_agent(state))
    assert repr(read_agent(Path())) == repr(state)


def test_runs_of_format_1_open_whole():
    shutil.copytree(ROOT / "tests/stored/format_1/default", "runs/default")
    runs = rl.load_runs()
    assert list(runs.arm) == ["dqn", "sarsa"] and set(runs.status) == {"finished"}
    for row in runs.itertuples():
        record = json.loads(Path(row.path, "run.json").read_text())
        episodes = rl.load_episodes(row.path)
        assert len(episodes) == record["episode"] and episodes["return"].max() == 1
        assert rl.load_scalars(row.path).groupby("tag").value.last()["exact/regret"] == 0
        agent = rl.load_agent(row.path)
        assert [agent.act(state) for state in range(5)] == [1] * 5
        assert agent.q_values(0).max() == pytest.approx(
            0.6561 + record["final"]["exact/q_bias"], abs=1e-5
        )
    assert (rl.report()[0] / "index.html").exists()


def test_agents_of_format_1_give_the_values_that_they_gave_then(monkeypatch):
    monkeypatch.syspath_prepend(CUSTOM)
    expected = json.loads((ROOT / "tests/stored/format_1_q_values.json").read_text())
    shutil.copytree(ROOT / "tests/stored/format_1", "runs")
    runs = rl.load_runs().query("study != 'default'")
    assert set(runs.study + "/" + runs.agent) == expected.keys()
    for row in runs.itertuples():
        obs, q = expected[f"{row.study}/{row.agent}"].values()
        obs = np.full(obs["shape"], 8, np.uint8) if isinstance(obs, dict) else obs
        np.testing.assert_allclose(rl.load_agent(row.path).q_values(obs), q, rtol=1e-5)


def test_a_later_format_is_refused():
    record = Path(run("agent=random steps=1").path[0], "run.json")
    record.write_text(record.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(rl.InputError, match="upgrade"):
        rl.load_runs()
