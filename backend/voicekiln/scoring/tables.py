"""A run's scores as words and table cells, for the page and the model card."""

from collections.abc import Mapping
from typing import Any

from voicekiln.runs.records import Run
from voicekiln.scoring.measures import MEASURES
from voicekiln.scoring.records import REAL, recommended_name, scorecards
from voicekiln.speaking.voices import part_label, trained_voices
from voicekiln.wording import count

HEADERS = [measure.title for measure in MEASURES.values()]
MISSING = "–"


def score_cells(figures: Mapping[str, Any]) -> list[str]:
    return [
        MISSING if figures.get(key) is None else measure.shown(figures[key], figures[f"{key}_margin"])
        for key, measure in MEASURES.items()
    ]


def score_rows(run: Run) -> list[list[str]]:
    """The voice, a cell for each measure, and a remark."""
    remarks = {REAL: "The yardstick", f"{run.id}/base": "Before training"}
    remarks |= dict.fromkeys(run.scores.get("recommended", {}).get("ties", []), "Ties with the recommended one")
    remarks |= {recommended_name(run) or "": "Recommended"}
    kept = {REAL, f"{run.id}/base", *(voice.name for voice in trained_voices(run))}
    return [
        [
            "your recordings" if name == REAL else part_label(name),
            *score_cells(card.summary()),
            "Cannot speak" if card.problem else remarks.get(name, "") if name in kept else "Deleted",
        ]
        for name, card in scorecards(run).items()
    ]


def method_note(run: Run) -> str:
    scores = run.scores
    methods = "; ".join(f"{MEASURES[key].title} by {method}" for key, method in scores["methods"].items())
    return (
        f"Each voice said the same {count(scores['sentences'], 'sentence')} that it was not trained on; "
        f"{scores['real_sentences']} of them also exist as real recordings. On more such sentences, a figure would "
        f"lie within its ± 19 times in 20. {methods}."
    )


def headline(run: Run) -> str:
    """The recommendation in a few sentences, or nothing."""
    if not (best := run.scores.get("recommended")):
        return ""
    parts = [f"Recommended: {part_label(best['checkpoint'])}. {best['reason']}"]
    for key in ("likeness", "wer"):
        measure = MEASURES[key]
        others = [("the base", run.scores["base"][key]), ("your recordings", run.scores["real"][key])]
        if best[key] is not None:
            beside = ", ".join(f"{title} {measure.shown(value)}" for title, value in others if value is not None)
            figure = measure.shown(best[key], best[f"{key}_margin"])
            parts.append(f"{measure.title}: {figure}{f' ({beside})' if beside else ''}.")
    if run.scores["steps"] != run.steps:
        parts.append("The run has trained further since it was scored.")
    return " ".join(parts)
