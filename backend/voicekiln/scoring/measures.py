"""What is measured, what each figure means, when two figures really differ, and where they are stored."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from voicekiln.runs.records import Run, get_run

REAL = "real"  # the held-out recordings, among the voices' names
INPUT = "input"  # and the damaged ones that an enhancer was given


@dataclass(frozen=True)
class Measure:
    title: str
    meaning: str
    direction: int  # 1 if higher is better, -1 if lower is
    negligible: float  # a smaller gap is a tie, however steady
    decisive: float  # a larger gap is real, however few the sentences
    pattern: str
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def shown(self, value: float, margin: float | None = None) -> str:
        """A margin that reaches past what the measure can be is given as a range."""
        figure, (least, most) = self.pattern.format, self.bounds
        if margin is None:
            return figure(value)
        if least <= value - margin and value + margin <= most:
            return f"{figure(value)} ± {figure(margin)}"
        return f"{figure(value)} ({figure(max(least, value - margin))} to {figure(min(most, value + margin))})"


MEASURES = {
    "si_sdr": Measure(
        "SI-SDR (dB)",
        "How far the clean recording stands above all else in the result: noise that is left, and harm done to the "
        "voice. Higher is better, and 3 dB more means half as much of them.",
        1, 0.2, 3.0, "{:.1f}",
    ),
    "likeness": Measure(
        "Likeness",
        "How much it sounds like the speaker. Higher is better, and the real recordings show the most to expect.",
        1, 0.01, 0.15, "{:.3f}", (-1, 1),
    ),
    "wer": Measure(
        "Words misheard",
        "The share of words that a speech recogniser got wrong. Lower is clearer; it mishears real people too.",
        -1, 0.03, 0.3, "{:.0%}", (0, 1),
    ),
    "quality": Measure(
        "Quality (DNSMOS)",
        "How clean it sounds, from 1 to 5, as a model predicts that people would rate it. It does not affect the "
        "recommendation, since it favours a studio sound over the speaker's own.",
        1, 0.1, 1.0, "{:.2f}", (1, 5),
    ),
    "mel_distance": Measure(
        "Distance (dB)",
        "How far its spectrogram lies from the real recording of the same sentence, once their timing is matched. "
        "Lower is closer, but even two real takes differ. It does not affect the recommendation.",
        -1, 0.1, 5.0, "{:.1f}", (0, math.inf),
    ),
}  # fmt: skip


@dataclass
class Scorecard:
    """One voice's values, sentence by sentence. Sentences with a real recording come first, so lists line up."""

    values: dict[str, list[float]] = field(default_factory=dict)  # by measure; one that failed is absent
    words: list[int] = field(default_factory=list)  # in each sentence, to weigh its error rate
    problem: str | None = None  # why it could not speak

    def mean(self, key: str) -> float | None:
        return self.estimate(key)[0] if self.values.get(key) else None

    def estimate(self, key: str) -> tuple[float, float | None]:
        """The mean, and half the width of its 95% confidence interval."""
        mean, margin = interval(self.values[key], self.weights(key))
        if key == "wer" and margin is not None:
            margin = max(margin, 3 / sum(self.words))  # no errors in n words still allows for 3 in n
        return mean, margin

    def weights(self, key: str) -> list[int]:
        return self.words if key == "wer" else [1] * len(self.values[key])

    def summary(self, keys: Sequence[str]) -> dict[str, float | None]:
        figures: dict[str, float | None] = {}
        for key in keys:
            mean, margin = self.estimate(key) if self.values.get(key) else (None, None)
            figures[key] = None if mean is None else round(mean, 4)
            figures[f"{key}_margin"] = None if margin is None else round(margin, 4)
        return figures


def interval(values: list[float], weights: list[int]) -> tuple[float, float | None]:
    """Student's interval for a weighted mean. One value says nothing of the spread."""
    from scipy.special import stdtrit

    shares = np.asarray(weights) / sum(weights)
    mean, size = float(shares @ values), len(values)
    if size < 2:
        return mean, None
    error = math.sqrt(size / (size - 1) * np.square(shares * (np.asarray(values) - mean)).sum())
    return mean, float(stdtrit(size - 1, 0.975) * error)


def verdict(key: str, one: Scorecard, other: Scorecard, *, at_least: float = 0, paired: bool = True) -> int:
    """1 if `one` is clearly better, -1 if it is clearly worse, and 0 for a tie or a measure that is missing.

    `paired` voices said the same sentences, so a sentence that is hard for both adds no doubt.
    """
    ones, others = one.values.get(key), other.values.get(key)
    if not ones or not others:
        return 0
    if paired:
        gaps = [a - b for a, b in zip(ones, others, strict=False)]
        gap, margin = interval(gaps, one.weights(key)[: len(gaps)])
    else:
        (a, a_margin), (b, b_margin) = one.estimate(key), other.estimate(key)
        gap, margin = a - b, None if a_margin is None or b_margin is None else math.hypot(a_margin, b_margin)
    measure = MEASURES[key]
    doubt = measure.decisive if margin is None else min(margin, measure.decisive)
    return measure.direction * int(np.sign(gap)) if abs(gap) > max(doubt, measure.negligible, at_least) else 0


def save_scores(run: Run, summary: Mapping[str, Any], cards: Mapping[str, Scorecard]) -> Run:
    with run.project.transaction() as db:
        db.execute("DELETE FROM measurements WHERE run = ?", [run.id])
        for name, card in cards.items():
            db.execute("INSERT INTO measurements VALUES (?, ?, ?)", [run.id, name, json.dumps(asdict(card))])
        db.execute("UPDATE runs SET scores = ? WHERE id = ?", [json.dumps(summary), run.id])
    return get_run(run.project, run.id)


def scorecards(run: Run) -> dict[str, Scorecard]:
    """The real recordings, the base, and the checkpoints in the order of training."""
    rows = run.project.query("SELECT voice, scorecard FROM measurements WHERE run = ? ORDER BY rowid", run.id)
    return {row["voice"]: Scorecard(**json.loads(row["scorecard"])) for row in rows}
