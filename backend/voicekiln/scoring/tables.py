"""A run's scores as words and table cells, for the page and the model card."""

from collections.abc import Mapping
from typing import Any

from voicekiln.audio.room import Room
from voicekiln.contract.registry import get_recipe
from voicekiln.runs.records import Run, recommended_name
from voicekiln.scoring.measures import MEASURES, Measure
from voicekiln.scoring.records import INPUT, REAL, scorecards
from voicekiln.speaking.voices import part_label, trained_voices
from voicekiln.wording import count

MISSING = "–"
YARDSTICKS = {REAL: "your recordings", INPUT: "the noisy input"}


def measures_of(run: Run) -> dict[str, Measure]:
    return {key: MEASURES[key] for key in get_recipe(run.recipe).kind.measures}


def score_headers(run: Run) -> list[str]:
    return [measure.title for measure in measures_of(run).values()]


def score_cells(run: Run, figures: Mapping[str, Any]) -> list[str]:
    return [
        MISSING if figures.get(key) is None else measure.shown(figures[key], figures[f"{key}_margin"])
        for key, measure in measures_of(run).items()
    ]


def score_rows(run: Run) -> list[list[str]]:
    """The voice, a cell for each measure, and a remark."""
    remarks = {REAL: "The yardstick", INPUT: "What it was given", f"{run.id}/base": "Before training"}
    if "room" in run.scores and Room(**run.scores["room"]).audible:
        remarks[REAL] = "A low yardstick: they have noise or echo"
    remarks |= dict.fromkeys(run.scores.get("recommended", {}).get("ties", []), "Ties with the recommended one")
    remarks |= {recommended_name(run) or "": "Recommended"}
    kept = {*YARDSTICKS, f"{run.id}/base", *(voice.name for voice in trained_voices(run))}
    return [
        [
            YARDSTICKS.get(name) or part_label(name),
            *score_cells(run, card.summary(list(measures_of(run)))),
            "Cannot speak" if card.problem else remarks.get(name, "") if name in kept else "Deleted",
        ]
        for name, card in scorecards(run).items()
    ]


def method_note(run: Run) -> str:
    scores = run.scores
    methods = "; ".join(f"{MEASURES[key].title} by {method}" for key, method in scores["methods"].items())
    kind, clips = get_recipe(run.recipe).kind, count(scores["sentences"], "held-out clip")
    if kind.takes_text:
        test = (
            f"Each voice said the same {count(scores['sentences'], 'sentence')} that it was not trained on; "
            f"{scores['real_sentences']} of them also exist as real recordings."
        )
    elif kind.restores:
        test = f"Each checkpoint cleaned the same {clips} with synthetic noise added. Expect less with real noise."
    else:
        test = f"Each voice re-spoke the same {clips} of its own speaker. Expect less with another person's speech."
    if scores.get("untranscribed"):
        test += " They lack transcripts, so words misheard were not counted."
    return f"{test} On more such sentences, a figure would lie within its ± or range 19 times in 20. {methods}."


def headline(run: Run) -> str:
    """The recommendation in a few sentences, or nothing."""
    if not (best := run.scores.get("recommended")):
        return ""
    parts = [f"Recommended: {part_label(best['checkpoint'])}. {best['reason']}"]
    before = (YARDSTICKS[INPUT], INPUT) if INPUT in run.scores else ("the base", "base")
    for key, measure in list(measures_of(run).items())[:2]:
        others = [(title, run.scores[name][key]) for title, name in (before, (YARDSTICKS[REAL], REAL))]
        if best[key] is not None:
            beside = ", ".join(f"{title} {measure.shown(value)}" for title, value in others if value is not None)
            figure = measure.shown(best[key], best[f"{key}_margin"])
            parts.append(f"{measure.title}: {figure}{f' ({beside})' if beside else ''}.")
    if run.scores["steps"] != run.steps:
        parts.append("The run has trained further since it was scored.")
    elif "advice" in run.scores:
        parts.append(run.scores["advice"])
    return " ".join(parts)
