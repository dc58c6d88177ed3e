"""Two voices side by side, from any runs and recipes."""

from typing import Any

from voicekiln.runs.records import Run
from voicekiln.scoring.measures import MEASURES, Scorecard, verdict
from voicekiln.scoring.records import scorecards
from voicekiln.scoring.tables import MISSING, measures_of, score_cells
from voicekiln.speaking.voices import NamedVoice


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
