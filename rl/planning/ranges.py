"""Where a task's observations lie, from its declared bounds and from play."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from rl.agents.encode import scaling
from rl.core import Array, Spec, Transition
from rl.envs.findings import Range
from rl.errors import InputError

LOOSE, PLACEHOLDER = 16, 1000  # how many times as wide as what was seen doubtful bounds are
PLAUSIBLE = 100  # a width that is meant, as for a percentage, even if play stays at one end
LARGE, GAIN, FAINT, SQUEEZED = 20, 1.5, 0.02, 0.2  # see `is_ill_scaled`
MAX_CELLS = 2_000_000
FEW = 16  # values in an observation; more are taken for a picture or a board


def observed(spec: Spec, steps: Sequence[Transition]) -> Array:
    seen = np.array([obs[: spec.width] for t in steps for obs in (t.obs, t.next_obs)], np.float32)
    if np.isnan(seen).any():
        raise InputError("it gave an observation that is not a number")
    return seen


def measure(spec: Spec, steps: Sequence[Transition]) -> tuple[Range, ...]:
    """The declared bounds where they say something, and else what was seen, with room to spare."""
    seen = np.ma.masked_invalid(observed(spec, steps))
    low, high = np.clip(spec.bounds(), -1e38, 1e38)  # so that no width overflows
    least, most = (x.filled(0).astype(float) for x in (seen.min(axis=0), seen.max(axis=0)))
    span = most - least
    whole = (seen.filled(0.5) % 1 == 0).all(axis=0)
    whole &= (span > 0) | spec.whole | (spec.dtype == np.uint8)
    pixels = spec.holds_bytes
    low, high = np.where(pixels, low.clip(0), low), np.where(pixels, high.clip(None, 255), high)
    if spec.width > FEW and len(spec.shape) > 1:  # all places of a picture mean the same
        least[:], most[:], whole[:] = least.min(), most.max(), whole.all()
        span = most - least
    elif pixels.sum() > FEW:
        least[pixels], most[pixels] = least[pixels].min(), most[pixels].max()
        span = most - least

    countable = whole & (np.log(high - low + 1)[whole].sum() <= np.log(MAX_CELLS))
    # Play that starts at one bound may only have failed to get far.
    doubtful = pixels | whole | (np.minimum(least - low, high - most) > span)
    widest = np.where(doubtful, LOOSE * span, np.maximum(PLACEHOLDER * span, PLAUSIBLE))
    loose = (span > 0) & (high - low > widest) & ~countable
    beyond = np.maximum(low - least, most - high) > high - low
    # Play at random sees less than a trained agent will. Whole numbers can afford more room.
    room = np.where(span > 0, np.where(whole & (spec.width <= FEW), 2 * span, span / 8), 3.0)
    room = np.where(whole, np.floor(room), room)
    low = np.where(beyond, -np.inf, low)
    high = np.where(beyond, np.inf, high)
    low = np.where(loose | (low < -1e30), np.maximum(low, least - room), low)
    high = np.where(loose | (high > 1e30), np.minimum(high, most + room), high)
    whole &= (low % 1 == 0) & (high % 1 == 0)
    rows: list[Array] = [low, high, whole]
    return tuple(
        Range(len(list(same)), *row) for row, same in groupby(zip(*(x.tolist() for x in rows)))
    )


def is_ill_scaled(spec: Spec, steps: Sequence[Transition]) -> bool:
    """Whether a network should get its values normalized.

    It should if they can be LARGE, or if that lessens the distortion of what was seen by GAIN.
    Under loose bounds it would only squeeze them.
    """
    bounds, numbers = np.array(spec.bounds(), float), ~spec.holds_bytes
    top = abs(bounds[:, numbers]).max(initial=0)
    if top > 3 * LARGE or spec.sizes or spec.width > FEW:
        return bool(top > LARGE)
    seen, (centre, scale) = observed(spec, steps), scaling(spec, True)
    ends = np.array([seen.min(axis=0), seen.max(axis=0)], float)
    varying = (
        numbers & ~np.asarray(spec.whole) & np.isfinite(ends).all(axis=0) & (ends[1] > ends[0])
    )
    # As with Acrobot's speeds: modest values around 0, which seldom come near their bounds.
    modest = (abs(ends) <= LARGE).all(axis=0) & (scale <= 2) & (abs(centre * scale) <= 1)
    shrunk = varying & (scale < 1)
    if modest[numbers].all() and (seen[:, shrunk].std(axis=0) * scale[shrunk] < SQUEEZED).any():
        return False
    if top > LARGE:
        return True
    # Sparse codes would become dense, and a measured range that is FAINT may be far too narrow.
    if 2 * varying.sum() < spec.width or (spec.measured & (bounds[1] - bounds[0] < FAINT)).any():
        return False
    return _distortion(ends[:, varying]) > GAIN * _distortion(((ends - centre) * scale)[:, varying])


def _distortion(ends: Array) -> float:
    """1 if each range is −1 to 1. It grows as any passes that, and as any falls short of it."""
    return float(abs(ends).max(initial=1) * 2 / (ends[1] - ends[0]).min(initial=2))
