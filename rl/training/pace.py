"""The compute time that training took to reach each step, without compiling or evaluating."""

from dataclasses import dataclass, field

GROWTH, SHORTEST = 1.1, 0.005  # of the time between two marks


@dataclass
class Pace:
    step: int = 0
    seconds: float = 0.0
    marks: list[tuple[int, float]] = field(default_factory=lambda: [(0, 0.0)])

    def add(self, step: int, seconds: float) -> None:
        self.step, self.seconds = step, self.seconds + seconds
        if self.seconds > GROWTH * self.marks[-1][1] + SHORTEST:
            self.marks.append((step, self.seconds))

    def summary(self) -> dict[str, list[float]]:
        """Few enough marks to store, between which the time is near a straight line."""
        marks = dict([*self.marks, (self.step, self.seconds)])
        return {"step": list(marks), "seconds": [round(x, 6) for x in marks.values()]}
