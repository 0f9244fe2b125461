"""What a reader sees in place of a label. Files and CSV columns keep the labels."""

import re
from collections.abc import Iterable, Mapping

AGENTS = {
    "q_learning": "Q-learning",
    "sarsa": "SARSA",
    "expected_sarsa": "Expected SARSA",
    "double_q": "Double Q-learning",
    "sarsa_lambda": "SARSA(λ)",
    "dyna_q": "Dyna-Q",
    "dqn": "DQN",
    "deep_sarsa": "Deep SARSA",
    "munchausen": "Munchausen DQN",
    "c51": "C51",
    "qr_dqn": "QR-DQN",
    "rainbow": "Rainbow",
    "pqn": "PQN",
    "random": "Random",
}
TASKS = {
    "maze": "Maze",
    "corridor": "Corridor",
    "cliff": "Cliff",
    "windy": "Windy grid",
    "max_bias": "Maximisation bias",
    "dyna_maze": "Dyna maze",
    "frozen_lake": "Frozen lake",
    "student": "Student",
    "two_state": "Two states",
    "cartpole": "CartPole",
    "acrobot": "Acrobot",
    "mountain_car": "MountainCar",
    "minatar": "MinAtar",
    "grid": "Grid",
    "mdp": "MDP",
}
METRICS = {
    "mean_return": "Mean return over training",
    "mean_regret": "Mean regret over training",
    "train_return": "Mean training return",
    "late_train_return": "Late training return",
    "late_logged_return": "Late value of the training curve",
    "mean_logged_return": "Mean of the training curve",
    "final_length": "Final episode length",
    "final_q_bias": "Final bias of Q",
    "peak_q_bias": "Peak bias of Q",
    "final_q_error": "Final error of Q",
}
TAGS = {
    "eval/return": "Greedy return",
    "eval/agent_return": "Greedy return, as the agent was paid",
    "eval/length": "Greedy episode length",
    "train/return": "Training return",
    "train/loss": "TD loss",
    "train/gradient_cosine": "Cosine of successive gradients",
    "exact/regret": "Regret of the greedy policy",
    "exact/q_error": "RMS error of Q",
    "exact/q_bias": "Estimated minus true start value",
    "return": "Training return",
    "length": "Steps per episode",
}
MEANINGS = {
    "final_return": "the return of the greedy policy when training ends",
    "final_regret": "the best possible discounted return minus that of the final greedy policy",
    "mean_return": "the greedy policy's return averaged over training, so speed counts",
    "mean_regret": "the greedy policy's exact regret averaged over training",
    "late_train_return": "the mean return of the last 100 training episodes, with exploration",
    "train_return": "the mean return of all training episodes, with exploration",
    "instability": "how far an evaluation lies below the best one so far, on average",
    "time_to_solve": "when an evaluation first reaches the task's threshold",
    "final_q_bias": "the final estimate of the start state's value, minus its optimal value",
    "peak_q_bias": "the most by which the start state's value was overestimated",
    "late_logged_return": "the mean of the last tenth of the logged training returns",
}
_KEY = re.compile(r" (?=[\w.]+=)")


class Names:
    def __init__(self, own: Mapping[str, str] | None = None) -> None:
        self.own = own or {}

    def arm(self, label: str) -> str:
        return self.own.get(label) or self._name(label, AGENTS).replace("._target_=", "=")

    def task(self, label: str) -> str:
        if game := re.fullmatch(r"minatar game=(\w+)", self.own.get(label, label)):
            return game[1].replace("_", " ").title()
        return self._name(label, TASKS)

    def metric(self, name: str) -> str:
        if name.startswith("return ") and name not in self.own:  # a later evaluation
            return f"Return ({_KEY.sub(', ', name.removeprefix('return '))})"
        words = name.replace("_", " ")
        return self.own.get(name) or METRICS.get(name) or words[:1].upper() + words[1:]

    def tag(self, tag: str) -> str:
        return self.own.get(tag) or TAGS.get(tag, tag)

    def _name(self, label: str, known: Mapping[str, str]) -> str:
        if label in self.own:
            return self.own[label]
        base, *keys = _KEY.split(label)
        if (name := base.removesuffix(" (imported)")) != base and base not in self.own:
            return " ".join([self.own.get(name, name), "(imported)", *keys])
        return " ".join([self.own.get(base) or known.get(base, base), *keys])


def listing(texts: Iterable[str], most: int = 4) -> str:
    """a, b and c"""
    items = list(texts)
    items = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} others"]
    comma = "; " if any("," in item for item in items) else ", "
    return " and ".join(filter(None, [comma.join(items[:-1]), *items[-1:]]))


def lower(name: str) -> str:
    """For the middle of a sentence."""
    return name[:1].lower() + name[1:] if name[1:2].islower() else name
