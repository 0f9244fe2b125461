"""A task's own transition table, `P`, which is believed only as far as `step` agrees with it."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from rl import chance
from rl.core import NEVER, Array
from rl.envs.boundary import Boundary
from rl.envs.finite import Mdp, make_tables
from rl.errors import cause

END = -1  # the next state of an outcome that terminates
WALK = 300  # steps of plain play, which also show what depends on time or on hidden state
DRAWS = 1500  # shared among the pairs that have several outcomes
EVIDENCE = math.log(1e7)  # a true table is rejected less than once in a million checks


class Inexact(Exception):
    """Why a task has no exact answer."""


class Published:
    """Raises `Inexact` unless every reachable state and action does what the table says."""

    def __init__(self, task: Boundary) -> None:
        core, self.spec = task.source.core, task.spec
        if not (hasattr(core, "P") and hasattr(core, "initial_state_distrib")):
            raise Inexact("it publishes no transition table")
        try:
            self._read(task, core)
        except Exception as error:
            raise Inexact(f"its table does not fit its observations ({cause(error)})") from None
        with chance.aside(0), task.copy(np.random.default_rng(0)) as twin:
            try:
                masks = _Walk(self, twin).run()
            except Inexact:
                raise
            except Exception as error:  # no episode may ever get there
                raise Inexact(f"trying its table's states raised {cause(error)}") from None
        rows = self.rows
        if self.spec.masked or self.spec.legal is not None:  # known only where play can get to
            rows = [row for row in rows if row[0] in masks and masks[row[0]][row[1]]]
        n = self.spec.n_actions
        tables = make_tables(self.start, n, rows)
        actions = [str(action + task.source.first_action) for action in range(n)]
        self.mdp = Mdp(tables, range(self.spec.n_states), actions)
        self.masks = masks if self.spec.masked else {}

    def _read(self, task: Boundary, core: Any) -> None:
        if not self.spec.sizes:
            raise ValueError("they are not discrete")
        encode, first = task.source.encode, task.source.first_action
        self.start = np.array(core.initial_state_distrib, float).reshape(self.spec.n_states)
        self.rows = [
            (encode(state), action - first, encode(to), p, float(reward), 0, bool(done))
            for state, choices in _items(core.P)
            for action, outcomes in _items(choices)
            for p, to, reward, done in outcomes
            if p > 0
        ]
        self.outcomes: dict[tuple[int, int], dict[tuple[int, float], float]] = {}
        for state, action, to, p, reward, _, done in self.rows:
            chances = self.outcomes.setdefault((state, action), defaultdict(float))
            chances[END if done else to, reward] += p
        totals = [self.start.sum(), *(sum(each.values()) for each in self.outcomes.values())]
        if not np.allclose(totals, 1):
            raise ValueError("its probabilities do not sum to 1")

    def match(self, state: int, action: int, to: int, reward: float, done: bool) -> Any:
        """The table's outcome for a step that happened."""
        listed, outcome = self.outcomes.get((state, action), ()), (END if done else to, reward)
        if outcome in listed:
            return outcome
        for each in listed:
            if each[0] == outcome[0] and math.isclose(each[1], reward, rel_tol=1e-6):
                return each
        result = "ended the episode" if done else f"led to state {to}"
        raise Inexact(
            f"in state {state}, action {action} {result} and paid {reward:g}, "
            "which its table does not list"
        )


def _items(table: Any) -> Any:
    return table.items() if hasattr(table, "items") else enumerate(table)


class _Walk:
    """Tries each pair. It jumps to a state if the task keeps that in an attribute, such as `s`."""

    def __init__(self, table: Published, task: Boundary) -> None:
        self.table, self.task, self.rng = table, task, np.random.default_rng(0)
        self.masks: dict[int, Array] = {}
        self.todo: dict[int, list[int]] = {}  # actions by state
        self.holders = set(getattr(task.source.core, "__dict__", ()))
        random = sum(len(each) > 1 for each in table.outcomes.values())
        self.repeats = max(2, min(100, DRAWS // max(random, 1)))
        starts = np.flatnonzero(table.start).tolist()
        self.starts = {(state, 0.0): table.start[state] for state in starts}
        self.counts: dict[Any, Counter[int]] = defaultdict(Counter)
        self.evidence = [0.0, 0.0]

    def run(self) -> dict[int, Array]:
        """The legal actions of each reachable state."""
        state, ended = self._reset(), False
        for step in range(20_000 + 30 * len(self.table.rows)):
            if step >= WALK and not self.todo and not self._add_frontier():
                if all(start in self.masks for start, _ in self.starts):
                    return self.masks
                ended = True
            # Now and then, since what is hidden may be drawn in a reset.
            if ended or (step >= WALK and step % (25 if self.holders else 1000) == 0):
                state = self._reset()
            if step >= WALK and self.holders and self.todo and state not in self.todo:
                state = self._jump(next(iter(self.todo)))
            state, ended = self._step(state)
        raise Inexact("play did not reach all of its table, so it could not be checked")

    def _reset(self) -> int:
        self.task.start_game()
        state, self.length = self.task.reset(), 0
        if (state, 0.0) not in self.starts:
            raise Inexact(f"it started in state {state}, which its table does not list")
        self._weigh("start", self.starts, (state, 0.0))
        self._meet(state)
        return state

    def _jump(self, state: int) -> int:
        for name in self.holders:
            setattr(self.task.source.core, name, state)
        self.task.mask = None
        return state

    def _step(self, state: int) -> tuple[int, bool]:
        if actions := self.todo.get(state):
            action = actions.pop()
            if not actions:
                del self.todo[state]
        else:
            legal = self.masks[state].nonzero()[0]
            action = int(legal[int(self.rng.random() * len(legal))])
        to, reward, terminated, truncated = self.task.step(action)
        outcome = self.table.match(state, action, to, reward, terminated)
        self.length += 1
        if truncated and not terminated and self.length < (self.task.findings.own_limit or NEVER):
            raise Inexact(f"it truncates an episode in state {to}, which its table does not say")
        self._weigh((state, action), self.table.outcomes[state, action], outcome)
        if not (terminated or truncated):
            self._meet(to)
        return to, terminated or truncated

    def _meet(self, state: int) -> None:
        core, mask = self.task.source.core, self.task.spec.legal_actions(state)
        if self.holders:
            held = {name: getattr(core, name, None) for name in self.holders}
            self.holders = {
                name for name, x in held.items() if isinstance(x, int | np.integer) and x == state
            }
        if state not in self.masks:
            self._add(state, mask.copy())
        elif self.masks[state].tobytes() != mask.tobytes():
            raise Inexact(f"the mask of state {state} changes, which a table cannot say")

    def _add(self, state: int, mask: Array) -> None:
        self.masks[state] = mask
        self.todo[state] = [
            action
            for action in mask.nonzero()[0].tolist()
            for _ in range(self.repeats if len(self._outcomes(state, action)) > 1 else 1)
        ]

    def _outcomes(self, state: int, action: int) -> Any:
        return self.table.outcomes.get((state, action), ())

    def _add_frontier(self) -> bool:
        """Queue what leads to states not yet met. Without a mask to learn, they need no arrival."""
        unmet = {start for start, _ in self.starts if start not in self.masks}
        for state, mask in self.masks.items():
            for action in mask.nonzero()[0].tolist():
                if new := {
                    to for to, _ in self._outcomes(state, action) if to not in self.masks
                } - {END}:
                    self.todo.setdefault(state, []).extend([action] * 10)
                    unmet |= new
        if self.holders and not self.task.spec.masked:
            self.todo.clear()
            for state in sorted(unmet):
                self._add(state, self.task.spec.legal_actions(state))
        return bool(self.todo)

    def _weigh(self, source: Any, chances: dict[Any, float], outcome: Any) -> None:
        """Two sequential likelihood ratio tests: pair by pair, and pooling equal probabilities."""
        if len(chances) == 1:
            return
        p, index = chances[outcome], list(chances).index(outcome)
        for test, key in enumerate([(source,), tuple(chances.values())]):
            seen, prior = self.counts[test, key], 2 * len(chances)
            self.evidence[test] += math.log((seen[index] / p + prior) / (seen[-1] + prior))
            seen[index] += 1
            seen[-1] += 1  # their total
        if max(self.evidence) > EVIDENCE:
            raise Inexact("its outcomes do not come with the probabilities that its table lists")
