"""A figure beside its baseline, how the two are timed, and the table that shows them."""

import time
from dataclasses import dataclass
from statistics import median

HEADER = "| Measure | Retinue | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    value: float
    baseline: float | None = None
    remark: str = ""


@dataclass(frozen=True)
class Target:
    """At most `limit` times the figure `against`; with none, at most `limit` units."""

    what: str
    unit: str
    limit: float
    against: str | None = None

    def is_met(self, figure):
        return figure.value <= self.limit * (figure.baseline if self.against else 1)

    def row(self, figure):
        if self.against:
            baseline = f"{self._amount(figure.baseline)}: {self.against}"
            middle = baseline, f"{figure.value / figure.baseline:.2f} ×", f"≤ {self.limit:g} ×"
        else:
            middle = "", "", f"≤ {self._amount(self.limit)}"
        met = "yes" if self.is_met(figure) else "**no**"
        value = self._amount(figure.value) + (f" ({figure.remark})" if figure.remark else "")
        return f"| {' | '.join([self.what, value, *middle, met])} |"

    def _amount(self, value):
        return f"{value:,.{0 if isinstance(value, int) else 1}f} {self.unit}"


def side_by_side(subject, baseline, rounds, warm_up=3):
    """Median milliseconds. The two take turns, so that a noisy machine slows both alike."""
    pairs = [(timed(subject), timed(baseline)) for _ in range(warm_up + rounds)]
    return Figure(*map(median, zip(*pairs[warm_up:], strict=True)))


def timed(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000
