"""Scores as words and table cells, for the page and the model card: of one run, or of two voices side by side."""

from collections.abc import Mapping
from typing import Any

from voicekiln.audio.room import Room
from voicekiln.contract.registry import get_recipe
from voicekiln.runs.records import Run, recommended_name
from voicekiln.scoring.measures import INPUT, MEASURES, REAL, Measure, Scorecard, scorecards, verdict
from voicekiln.speaking.voices import NamedVoice, part_label, trained_voices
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


def scorecard_of(voice: NamedVoice) -> Scorecard:
    """Empty if it was not scored."""
    return scorecards(voice.run).get(voice.source, Scorecard())


def compare_scores(one: NamedVoice, other: NamedVoice) -> list[list[str]]:
    """A row for each measure: its title, both figures, and which is better."""
    cards = scorecard_of(one), scorecard_of(other)
    same_sentences = one.run.scores.get("test") == other.run.scores.get("test")
    rows = []
    keys = list(measures_of(one.run))
    for key, *cells in zip(keys, *(score_cells(one.run, card.summary(keys)) for card in cards), strict=True):
        if MISSING in cells:
            outcome = "Not scored"
        elif one.run.scores["methods"][key] != other.run.scores["methods"][key]:
            outcome = "Measured differently: score both runs again"
        else:
            outcome = ["A tie", one.label, other.label][verdict(key, *cards, paired=same_sentences)]
        rows.append([MEASURES[key].title, *cells, outcome])
    return rows


def caveats(one: Run, other: Run) -> list[str]:
    found = []
    if one.data != other.data:
        found.append("These runs had different clips, so each one is measured against its own recordings.")
    if one.scores and other.scores and one.scores["test"] != other.scores["test"]:
        found.append("They were scored on different sentences, so only a large gap counts.")
    if one.recipe != other.recipe:
        found.append("Each recipe has its own kind of loss: compare the shapes of the curves, not their heights.")
    return found


def differing_settings(one: Run, other: Run) -> list[list[str]]:
    """Rows of the name and both values. Between recipes, only settings that both have."""
    ours, theirs = ({"recipe": run.recipe, "clips": run.clips, **dict(run.settings)} for run in (one, other))
    shared = [name for name in ours if name in theirs]
    return [[name, _shown(ours[name]), _shown(theirs[name])] for name in shared if ours[name] != theirs[name]]


def _shown(value: Any) -> str:
    return MISSING if value is None else str(value)
