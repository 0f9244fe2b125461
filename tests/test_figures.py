"""Figures show what they say, and can be read."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text
from support import run, store

import rl
from rl.analysis import stats
from rl.reporting import fonts


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def test_a_zoomed_axis_still_shows_the_best_seed():
    store("a", [[-500, *[0] * 20, final] for final in (-6, -1, 10)])
    low, high = rl.plot_curves("runs").get_ylim()
    assert -20 < low < 0 and high > 10


def test_a_loss_that_blows_up_does_not_hide_the_other_arms():
    store("calm", [[2, 1]])
    store("wild", [[2, 1e9]])
    for file in Path("runs").rglob("scalars.jsonl"):
        file.write_text(file.read_text().replace("eval/return", "train/loss"))
    low, high = rl.plot_curves("runs", "train/loss").get_ylim()
    assert low < 1 and high > 1e9


@pytest.mark.parametrize(("seeds", "paths"), [(9, 9), (10, 1)])
def test_under_ten_seeds_each_is_drawn_and_from_ten_a_band(seeds, paths):
    store("a", [[0, seed] for seed in range(seeds)])
    (drawn,) = rl.plot_curves("runs").collections
    assert len(drawn.get_paths()) == paths


def test_the_bands_are_what_their_names_say():
    curves = np.random.default_rng(0).normal(size=(400, 1))
    error = curves.std(ddof=1) / 20
    for kind, errors in ("se", 1), ("t", 1.966), ("bootstrap", 1.96), ("iqm", 2.15):
        _, low, high = stats.band(curves, kind)
        assert (high - low) / 2 == pytest.approx(
            errors * error, rel=0.15 if len(kind) > 2 else 1e-3
        )


def test_curves_run_over_compute_time():
    runs = run("env=cliff agent=sarsa steps=2000000")
    x = rl.plot_curves(runs, x="seconds").lines[0].get_xdata()
    assert (np.diff(x) > 0).all() and 0.2 * runs.seconds[0] < x[-1] < runs.seconds[0]


def test_a_style_reaches_all_of_the_callers_axes():
    store("a", [[0, 1]] * 2)
    ax = rl.plot_curves("runs", ax=plt.subplots()[1], style=rl.Style(font="serif", font_size=17))
    ax.figure.canvas.draw()
    texts = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.get_legend().texts]
    texts += [*ax.get_xticklabels(), *ax.get_yticklabels()]
    assert {(text.get_fontsize(), text.get_fontfamily()[0]) for text in texts} == {(17, "serif")}


def visible_texts(figure):
    figure.canvas.draw()
    hidden = set()
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        low, high = sorted(axis.get_view_interval())
        ticks = [*axis.majorTicks, *axis.minorTicks]
        used = ticks[: len(axis.get_majorticklocs())]
        hidden |= {x.label1 for x in ticks if x not in used or not low <= x.get_loc() <= high}
    return [x for x in figure.findobj(Text) if x.get_visible() and x.get_text() and x not in hidden]


@pytest.mark.parametrize("width", [3.3, 6.4])
def test_no_text_overlaps_or_is_cut_off(width):
    rng = np.random.default_rng(0)
    for env in "one", "a rather long name for a task", "three", "four", "five":
        for arm in (f"an arm {'with a long name ' * (i % 5 == 0)}{i}" for i in range(12)):
            store(arm, 12345 * rng.normal(size=(2, 3)), env, length=250_000)
    runs, style = rl.load_runs(), rl.Style(width=width, font_size=8)
    one, fixed = runs[runs.task == "one"], dict.fromkeys(runs.task, (0, 1))
    axes = [rl.plot_overview(runs, style=style)[0], rl.plot_scores(one, style=style)]
    axes += [rl.plot_curves(one, style=style), rl.plot_aggregate(runs, None, fixed, style=style)]
    for figure in (ax.figure for ax in axes):
        boxes = [(text.get_text(), text.get_window_extent()) for text in visible_texts(figure)]
        assert figure.get_figwidth() == width and len(boxes) > 12
        for text, box in boxes:
            assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()), text
        assert not [(a, b) for (a, x), (b, y) in combinations(boxes, 2) if x.padded(-1).overlaps(y)]


def test_a_missing_font_is_named_once(monkeypatch, recwarn):
    monkeypatch.setattr(fonts, "_lacking", set())
    store("Δ ≥ \U0010fffd", [[0, 1]] * 2)  # no font has a private character
    rl.report()
    assert [str(each.message)[:21] for each in recwarn] == ["no installed font has"]
