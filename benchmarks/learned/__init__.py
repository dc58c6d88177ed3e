"""What `benchmarks/learning.py` measures. Each recipe has a module of its name, with:

SETTINGS        those of the run, with a budget in steps
figures(run)    yields a `Figure` for each thing measured on the finished run's held-out clips
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    baseline_name: str
    baseline: float
    margin: float | None = 0.0  # by how much it must beat the baseline; None if it is only reported
    higher_is_better: bool = False

    @property
    def passes(self) -> bool:
        gain = self.value - self.baseline if self.higher_is_better else self.baseline - self.value
        return self.margin is None or gain > self.margin

    def __str__(self) -> str:
        verdict = "not judged" if self.margin is None else "ok" if self.passes else "FAILED"
        margin = f", to beat by {self.margin:g}" if self.margin else ""
        return f"{self.name} {self.value:.3f} ({self.baseline_name} {self.baseline:.3f}{margin}: {verdict})"
