"""The replay buffer keeps each observation once, and checkpoints keep within their share."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl.agents.replay import make_replay
from rl.core import Spec, Transition
from rl.runner import checkpoints
from rl.state import n_bytes, restore, snapshot

ENDS = st.lists(st.sampled_from(["on", "on", "terminated", "cut", "jump"]), min_size=1, max_size=40)


def play(ends):
    """After a jump the next step starts elsewhere, as when a user's agent adds steps of its own."""
    now = 0
    for i, end in enumerate(ends):
        obs, next_obs = np.array([[now, 7], [now + 1, 7]], np.float32)
        yield Transition(obs, i, float(i), next_obs, end == "terminated", end == "cut")
        now += 1 if end == "on" else 100


@given(ENDS, st.integers(1, 9), st.integers(0, 40))
def test_it_gives_back_what_a_list_would(ends, capacity, saved_at):
    def new():
        return make_replay(Spec(99, shape=(2,)), np.random.default_rng(0), capacity, 4)

    memory, steps = new(), list(play(ends))
    for i, t in enumerate(steps):
        if i == saved_at:
            state, memory = snapshot(memory), new()
            restore(memory, state)
        memory.add(t)
        batch = memory.gather(np.arange(min(i + 1, capacity)))
        assert sorted(batch.action) == list(range(i + 1))[-capacity:]
        for obs, action, _, next_obs, discount in zip(*batch):
            t = steps[action]
            assert list(obs) == list(t.obs) and discount == (not t.terminated)
            assert t.terminated or list(next_obs) == list(t.next_obs)


@given(st.lists(st.booleans(), min_size=1, max_size=20), st.integers(0, 20))
def test_foreseeing_changes_no_batch_even_across_a_checkpoint(foresees, saved_at):
    def new():
        return make_replay(Spec(99, shape=(2,)), np.random.default_rng(0), 9, 4)

    plain, memory = new(), new()
    for i, t in enumerate(play(["on"] * len(foresees))):
        plain.add(t), memory.add(t)
        assert list(memory.sample(0.0)[0]) == list(plain.sample(0.0)[0])
        if foresees[i]:
            memory.foresee(1)
        if i == saved_at:
            state, memory = snapshot(memory), new()
            restore(memory, state)


def test_a_state_loads_under_another_batch_size():
    old, new = (make_replay(Spec(9, shape=(2,)), np.random.default_rng(0), 9, n) for n in (4, 7))
    old.add(next(play(["on"])))
    old.foresee(1)
    restore(new, snapshot(old))
    assert list(new.sample(0.0)[0]) == [0] * 7


def test_each_observation_is_stored_once():
    memory = make_replay(Spec(2, shape=(1000,), dtype=np.uint8), np.random.default_rng(0), 500, 4)
    frames = np.random.default_rng(0).integers(256, size=(3000, 1000), dtype=np.uint8)
    assert n_bytes(snapshot(memory)) < 2000
    for i in range(2000):
        shift = i // 100  # each time limit leaves a last frame that no step starts from
        memory.add(
            Transition(frames[i + shift], 0, 0.0, frames[i + shift + 1], False, i % 100 == 99)
        )
    assert 500_000 < n_bytes(snapshot(memory)) < 520_000


@pytest.mark.parametrize("disk", [1e8, 2e9])  # bytes a second
@pytest.mark.parametrize("largest", [1e6, 1e8, 3e10])
def test_checkpoints_take_under_a_twentieth_of_a_run(disk, largest, monkeypatch):
    time = SimpleNamespace(now=1e-9, saving=0.0, times=0)
    size = lambda: min(largest, 2e7 * time.now)  # noqa: E731  a buffer that fills

    def write(_):
        time.saving, time.now = time.saving + size() / disk, time.now + size() / disk
        time.times += 1
        return size()

    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: time.now))
    agent = SimpleNamespace(state_dict=lambda: SimpleNamespace(nbytes=size()))
    training = SimpleNamespace(agent=agent, state_dict=dict, take_episodes=bytes)
    saver = checkpoints.Checkpoints(
        training, SimpleNamespace(checkpoint=write, add_episodes=id), dict
    )
    while time.now < 40_000:
        time.now += 1
        if saver.is_due(30):
            saver.write()
            assert time.saving < 0.05 * time.now
    assert time.times > (1000 if largest / disk < 0.1 else 2)
