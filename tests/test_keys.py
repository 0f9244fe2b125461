"""No key is accepted and then ignored."""

import pytest
from support import ROOT, TABULAR, choices, finish, gym, run, start, write

import rl
from rl import state
from rl.config.tree import flatten, spell

pytestmark = pytest.mark.usefixtures("interpreted")
AGENTS = [*TABULAR, "dqn", "pqn", "random"]
DEEP = ["c51", "qr_dqn", "munchausen", "deep_sarsa", "rainbow"]
TASKS = sorted(path.stem for path in (ROOT / "conf/env").glob("*.yaml"))
NEEDS = {"grid": "env.map=pit.txt", "mdp": "env.file=mdp/student.yaml", "gym": "env.id=Taxi-v4"}
OTHER = {
    "sampling": "recent",
    "loss": "huber",
    "traces": "accumulating",
    "model": "last",
    "explorer": "boltzmann",
    "td_target": "munchausen",
    "head": "quantile",
    "activation": "tanh",
    "floor": -1e-3,
    "v_min": -0.25,
    "backend": "torch",
    "hidden": "[5]",
    "max_grad_norm": 1e-3,
    "init_std": 0.5,
    "buffer_size": 40,
    "learning_starts": 3,
    "target_every": 7,
    "network": "{_target_:torch.nn.Linear}",
    "optimizer": "{_target_:torch.optim.SGD}",
    "steps": 33,
    "episodes": 1,
    "max_steps": 1,
    "threshold": 0.125,
    "layout": "'\"S........G\"'",
    "map": "room.txt",
    "file": "other.yaml",
    "id": "FrozenLake-v1",
    "kwargs": "{is_rainy:true}",
    "wrappers": "[{_target_:gymnasium.wrappers.TimeLimit,max_episode_steps:2}]",
    "game": "freeway",
    "max_tiles": 64,
    "register": "os:getcwd",
    "wind": "[0,0,0,0,0,0,0,0,0,1]",
}
HARMLESS = {
    "agent.grow_support": "it acts only when a target lies outside the support",
    "env.register": "it is called only if the id is not registered yet",
}


def other(key, value):
    name = key.rpartition(".")[2]
    if name in ("pit", "features"):
        return {"end": "restart", "restart": "end", "one_hot": "index"}.get(value, "one_hot")
    if name == "actions":
        return spell(value[::-1])
    if name in OTHER:
        return (
            {"td_target": "max", "head": "mean"}.get(name, "epsilon_greedy")
            if OTHER[name] == value
            else OTHER[name]
        )
    if isinstance(value, bool):
        return spell(not value)
    return value + 1 if isinstance(value, int) else 0.4375 if value != 0.4375 else 0.5


def outcome(words):
    training = finish(start(f"steps=150 eval.every=300 eval.episodes=1 log.every=50 {words}"))
    tables = training.task.mdp and [
        getattr(x, "tolist", lambda x=x: x)() for x in training.task.mdp.tables
    ]
    learned = repr(state.learned(training.agent))
    return training.points, training.facts, learned, tables


def ignored_keys(group, words):
    for name, text in ("pit.txt", "SX\n.G"), ("room.txt", "S..G"):
        write(name, text)
    write("other.yaml", "start: a\nstates:\n  a: {go: [{p: 1, reward: 1, next: b}]}\n  b: {}")
    base, ignored = outcome(words), set()
    for key, value in flatten({group: choices(words)[0].config[group]}).items():
        if key not in (f"{group}.name", f"{group}._target_"):
            try:
                if outcome(f"{words} {key}={other(key, value)}") == base:
                    ignored.add(key)
            except rl.InputError as error:
                assert (
                    "would change nothing" in str(error)
                    or "needs" in str(error)
                    or "never explore" in str(error)
                ), key
    return ignored - HARMLESS.keys()


@pytest.mark.parametrize("task", ["frozen_lake", "cartpole"])
@pytest.mark.parametrize("agent", AGENTS)
def test_each_key_of_an_agent_changes_the_run_or_is_refused(agent, task):
    more = "agent.learning_starts=20 agent.train_every=1 agent.target_every=100 agent.lr=0.02" * (
        agent == "dqn"
    )
    more += (
        " agent.n_envs=2 agent.rollout_steps=8 agent.minibatches=2 agent.lr=0.02 agent.hidden=[8]"
        * (agent == "pqn")
    )
    more += " agent.initial_value=0.5" * (agent in TABULAR)  # so that every step teaches
    assert not ignored_keys("agent", f"env={task} agent={agent} {more}")


@pytest.mark.parametrize(
    "switch",
    [
        "agent.prioritized=true",
        "agent.replay=false",
        "agent.target_net=false",
        "agent.explorer=boltzmann",
        *(pytest.param(f"agent={x}", marks=pytest.mark.slow) for x in DEEP),
    ],
)
def test_each_key_of_dqn_does_so_under_its_switches(switch):
    early = "agent.learning_starts=20" * (switch != "agent.replay=false")
    assert not ignored_keys("agent", f"env=maze {switch} {early}")


@pytest.mark.parametrize("task", TASKS)
def test_each_key_of_a_task_changes_the_run_or_is_refused(task):
    words = f"env={task} {NEEDS.get(task, '')} agent.learning_starts=100 agent.train_every=1"
    assert not ignored_keys("env", words)


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("agent.optimizer._target_=torch.optim.SGD agent.optimizer.lr=1e-4,0.5", "use agent.lr"),
        ("agent.replay=false agent.batch_size=8,16", "agent.replay is false"),
        ("agent=sarsa device=cuda", "no network"),
    ],
)
def test_a_key_that_would_change_nothing_is_refused(words, remedy):
    with pytest.raises(rl.InputError, match=remedy):
        run(words)


def test_hidden_sizes_the_network_for_images_too():
    words = f"{gym('Quiz', shown='picture')} agent.hidden="
    small, large = (len(start(words + x, compile=False).agent.net.weights) for x in ("[8]", "[9]"))
    assert large - small == 16 * 8 * 8 + 1 + 2


def test_a_key_applies_only_to_the_arms_that_it_changes():
    runs = run("agent.replay=true,false agent.batch_size=8,16 steps=5")
    assert list(runs["agent.replay"]).count(False) == 1 and len(runs) == 3
