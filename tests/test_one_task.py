"""Training, evaluation, the solver and the stored agent see one task, and a seed gives one run."""

from pathlib import Path

import numpy as np
import pytest
from support import CUSTOM, final, gym, results, run, stop_after, tdlab, train

import rl

NORMALIZE = "gymnasium.wrappers.NormalizeObservation"


@pytest.mark.parametrize("env", ["bandit", "compiled_bandit"])
def test_each_seed_is_evaluated_on_its_own_bandit(env):
    runs = run(f"env={env} agent=q_learning,random seed=range(8) eval.every=500")
    best = [np.random.default_rng([0, seed]).normal(size=8).max() for seed in range(8)]
    np.testing.assert_allclose(final(runs[runs.arm == "q_learning"]), best)
    assert rl.compare(runs).query("metric == 'final_return'").verdict.item().startswith("a is bett")
    assert not list(Path().rglob("task.pkl"))


def test_evaluation_follows_a_task_that_drifts_and_leaves_it_alone():
    runs = run("env=bandit env.drift=1 agent=random eval.episodes=1 eval.every=10")
    payouts = np.random.default_rng([0, 0]).normal(size=8)
    assert np.isclose(final(runs)[0] - 1001, payouts).any()
    assert np.isclose(rl.load_agent(runs.path[0]).env.step(0)[1], payouts[0] + 1001)


@pytest.mark.parametrize("drawn", ["random", "entropy", "first_reset", "seed"])
def test_a_task_that_is_drawn_once_is_the_same_for_all(drawn):
    runs = run(f"{gym('Lock', drawn=drawn)} agent=q_learning steps=1500 seed=0,1,2 workers=1")
    assert final(runs) == final(runs, "train/return") == [-4] * 3
    assert ("task.repeatable" in runs) == (drawn == "entropy")
    agents = [rl.load_agent(path) for path in runs.path]
    codes = [list(agent.env.source.core.code) for agent in agents]
    assert codes == [[agent.act(state) for state in range(4)] for agent in agents]
    assert drawn == "entropy" or codes[0] != codes[1]


@pytest.mark.parametrize("drawn", ["random", "entropy", "first_reset"])
def test_so_is_one_that_cannot_be_pickled(drawn):
    words = f"{gym('Lock', drawn=drawn, handle=True)} agent=q_learning steps=1500"
    assert train(words).points[-1]["eval/return"] == -4


def test_a_task_that_can_be_neither_copied_nor_built_again_is_refused():
    with pytest.raises(rl.InputError, match="evaluation would see another task"):
        for _ in range(3):  # two builds may agree by chance
            run(f"{gym('Lock', drawn='hidden')} agent=random steps=1")


def test_a_lake_from_entropy_is_one_lake_and_is_marked():
    words = "env=gym env.id=FrozenLake-v1 env.kwargs.map_name=null env.kwargs.is_slippery=false"
    words += " agent=q_learning eval.every=1e9"
    assert "not repeatable" in tdlab(f"run {words}")
    assert "1 trained now" in tdlab(f"run -m {words} seed=0,1")
    runs = rl.load_runs()
    assert final(runs) == [1, 1] and final(runs, "exact/regret") == [0, 0]
    assert runs.arm_id.nunique() == runs.steps.nunique() == 1
    own = rl.solve(*words.split(), policy=rl.load_agent(runs.path[0]))
    assert own.start_value == pytest.approx(runs["task.start_value"][0])
    assert "not repeatable" in (rl.report()[0] / "report.md").read_text()


@pytest.mark.parametrize("wrapper", [NORMALIZE, "brought.Centre"])
def test_evaluation_and_the_stored_agent_use_trainings_statistics(wrapper):
    words = f"{gym('Quiz', wrapper, shown='reading')} steps=1500 eval.episodes=50"
    runs, rare = run(f"{words} eval.every=100"), run(f"{words} eval.every=1500")
    assert final(runs) == [1]
    agents = [rl.load_agent(path) for path in (runs.path[0], rare.path[0])]
    assert [agents[0].act([reading]) for reading in (90, 110) * 2] == [0, 1] * 2
    np.testing.assert_array_equal(agents[0].q_values([90]), agents[1].q_values([90]))


def test_wrappers_without_statistics_are_the_callers_to_apply():
    halve = "{_target_:gymnasium.wrappers.RescaleObservation,min_obs:-1,max_obs:1}"
    runs = run(f"{gym('Quiz', halve, shown='reading')} agent=q_learning steps=500")
    assert [rl.load_agent(runs.path[0]).act([x]) for x in (-0.1, 0.1)] == [0, 1]


@pytest.mark.parametrize(
    "words",
    [
        *(
            f"{gym('Dice', source=source)} agent=sarsa"
            for source in ("space", "inner_space", "own", "reseeded", "global", "handle")
        ),
        "env=compiled_bandit env._target_=brought.NumbaDice agent=sarsa",
        "env=maze agent=gambler",
        f"{gym('Quiz', NORMALIZE, shown='unbounded')} agent=sarsa",
        f"{gym('Points', 'brought.Lives', steps=12)} agent=sarsa",
        f"{gym('Fork')} agent=dqn agent.learning_starts=20",
    ],
)
def test_a_seed_gives_one_run_even_across_a_resume(words, monkeypatch):
    words += " steps=900 eval.every=100 log.every=10 eval.episodes=2"
    runs = run(f"{words} out=unbroken")
    assert "task.repeatable" not in runs and list(runs.status) == ["finished"]
    stop_after(words, 455, monkeypatch)
    run(words)
    assert results("runs") == results("unbroken")
    rare = run(f"{words} eval.every=900 out=rare")
    assert rl.load_episodes(rare).equals(rl.load_episodes(runs).assign(run=rare.run[0]))


def test_evaluations_have_chance_of_their_own():
    runs = run(f"{gym('Dice', source='own')} agent=random steps=300 eval.episodes=1")
    assert rl.load_scalars(runs).query("tag == 'eval/return'").value.nunique() > 4


def test_chance_that_no_seed_reaches_is_marked():
    words = f"{gym('Dice', source='system')} agent=random steps=10"
    assert "not repeatable" in tdlab(f"run --config-dir {CUSTOM} {words}")


def test_instances_that_share_their_state_are_refused():
    with pytest.raises(rl.InputError, match="share their state"):
        run(f"{gym('Dice', source='shared')} agent=random")
