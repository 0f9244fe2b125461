"""Whether a run ended better than it began."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from rl.loop import Totals


@dataclass
class Gain:
    """The first and the last evaluation: the mean return, its variance, and the regret."""

    points: list[tuple[float, float, float | None]] = field(default_factory=list)

    def note(self, played: Totals, regret: float | None) -> None:
        n, mean = played.episodes, played.score / played.episodes
        variance = max(0.0, played.squares / n - mean * mean) / max(n - 1, 1)
        self.points.append((mean, variance, regret))

    def summary(self) -> dict[str, float]:
        """Exact, if both points have a regret."""
        (first, noise, before), (last, more_noise, after) = self.points[0], self.points[-1]
        if before is not None and after is not None:
            return {"mean": before - after, "variance": 0.0}
        return {"mean": last - first, "variance": noise + more_noise}


def improved(gains: Sequence[dict[str, float]]) -> bool:
    """Whether an arm's runs gained more than two standard errors of their evaluations."""
    total, variance = (sum(gain[key] for gain in gains) for key in ("mean", "variance"))
    return total > 2 * math.sqrt(variance)
