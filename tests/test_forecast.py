from types import SimpleNamespace

import pytest

from rl.runner import pool
from rl.runner.forecast import Forecast

# The guesses have it backwards: a slow run really takes 100 s, and a fast one 1 s.
SLOW, FAST = SimpleNamespace(kind="slow", seconds=2.0), SimpleNamespace(kind="fast", seconds=50.0)
WORK = [(SLOW, list(range(10))), (FAST, list(range(20)))]


def test_the_time_left_follows_what_each_kind_of_run_took():
    forecast = Forecast(WORK, workers=2)
    forecast.end("a", FAST, 1.0)
    assert forecast.now()[1:] == (pytest.approx(19 / 2), False)
    forecast.advance("b", SLOW, 0.1, 10.0)
    forecast.advance("b", SLOW, 0.2, 20.0)
    assert forecast.now() == (pytest.approx(21 / 1020), pytest.approx((19 + 980) / 2), True)


def test_an_arm_takes_its_kinds_pace_until_it_has_its_own():
    other = SimpleNamespace(kind="slow", seconds=1.0)
    forecast = Forecast([(SLOW, [0]), (other, [0, 1, 2])], workers=1)
    forecast.end("a", SLOW, 100.0)
    assert forecast.now().left == pytest.approx(3 * 50)
    forecast.end("a", other, 90.0)
    assert forecast.now().left == pytest.approx(2 * 90)


def test_a_resumed_or_failed_run_does_not_make_the_others_look_fast():
    forecast = Forecast(WORK[:1], workers=1)
    forecast.end("a", SLOW, None)
    forecast.advance("a", SLOW, 0.9, 1.0)
    forecast.end("a", SLOW, 11.0)
    assert forecast.now().left == pytest.approx(800)


def test_the_last_run_is_not_shared_between_workers():
    forecast = Forecast([(SLOW, [0])], workers=8)
    forecast.advance("a", SLOW, 0.1, 10.0)
    forecast.advance("a", SLOW, 0.5, 50.0)
    assert forecast.now().left == pytest.approx(50)


def test_each_kind_of_run_is_timed_first():
    order = [(arm.kind, seeds) for arm, seeds in pool._in_order(WORK)]
    assert order[:3] == [("fast", [0]), ("slow", [0]), ("fast", [1])] and len(order) == 30
