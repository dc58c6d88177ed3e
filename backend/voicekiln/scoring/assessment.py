"""Whether one checkpoint is good, in words: a grade for each measure, and a headline from the grades."""

from dataclasses import dataclass, field, replace

from voicekiln.contract.registry import get_recipe
from voicekiln.runs.exports import get_export
from voicekiln.runs.records import Run, recommended_name
from voicekiln.scoring.advice import Advice, advice_of
from voicekiln.scoring.grades import ERROR, GOOD, WARNING, Grade, grades_of, real_likeness
from voicekiln.scoring.measures import INPUT, REAL, Scorecard, scorecards
from voicekiln.speaking.voices import part_label

FAULTS = {
    "pitch": Grade("Pitch", "Not the speaker's", WARNING, "its pitch differs"),
    "room": Grade("Background", "Has noise or echo", WARNING, "it has learned noise or echo"),
}


@dataclass(frozen=True)
class Scale:
    """The leading measure before training, for the checkpoint, and for the recordings."""

    key: str
    before: float | None  # an enhancer's is its noisy input
    value: float
    real: float | None


@dataclass(frozen=True)
class Assessment:
    headline: str
    detail: str = ""
    tone: str = ""
    scale: Scale | None = None
    grades: list[Grade] = field(default_factory=list)


def assess(run: Run, checkpoint: str | None = None) -> Assessment:
    """Without `checkpoint`, of the exported one, or else the recommended one."""
    export = get_export(run)
    checkpoint = checkpoint or (export.voice if export else recommended_name(run))
    found = _from_scores(run, checkpoint)
    if export and export.voice == checkpoint and export.check.fault and found.tone in ("", GOOD):
        return replace(found, headline="Check it before you use it", detail=export.check.fault, tone=WARNING)
    return found


def is_among_best(run: Run, checkpoint: str | None) -> bool:
    """The recommended one, or one that ties with it. The run's advice is about these."""
    best = run.scores.get("recommended")
    return best is not None and checkpoint in (best["checkpoint"], *best.get("ties", []))


def _from_scores(run: Run, checkpoint: str | None) -> Assessment:
    kind, best = get_recipe(run.recipe).kind, recommended_name(run)
    other = f"The recommended version is {part_label(best)}." if best and not is_among_best(run, checkpoint) else ""
    if checkpoint == f"{run.id}/base":
        return Assessment(f"This is the {kind.noun} before training", other or "It is here to compare with.")
    if not kind.measures:
        return Assessment(_readiness(run, kind.noun), "It makes no sound, so it has no scores.")
    cards = scorecards(run) if run.scores else {}
    if not (card := cards.get(checkpoint or "")):
        headline = "This version was not scored" if other else _readiness(run, kind.noun)
        return Assessment(headline, other or "It has not been scored, so judge it by ear.")
    if card.problem:
        return Assessment("This version does not work", f"{card.problem} {other}".strip(), ERROR)

    graded = grades_of(run, cards, card)
    grades = list(graded.values())
    if not other:
        grades += [FAULTS[name] for name in run.scores.get("faults", []) if name in FAULTS]
    lead = kind.measures[0]
    # A voice trained from scratch can babble in the speaker's timbre.
    is_judged = lead in graded and bool(run.settings.base or kind.restores or "wer" in graded)
    headline, tone = _headline(graded[lead] if is_judged else None, grades)
    detail = other or run.scores.get("advice", "")
    if run.scores["steps"] != run.steps:
        detail = f"The run has trained further since it was scored. {other}".strip()
    elif not (other or is_judged) and advice_of(run) == Advice.UNMEASURED:  # it would repeat the headline
        detail = "Too little could be measured to say how good it is."
    return Assessment(headline, detail, tone, _scale(run, cards, card, lead), grades)


def _readiness(run: Run, noun: str) -> str:
    return f"Your {noun} is ready" if run.finished else "Training has not finished"


def _headline(lead: Grade | None, grades: list[Grade]) -> tuple[str, str]:
    if worst := next((grade for grade in reversed(grades) if grade.tone == ERROR), None):
        return worst.clause.capitalize(), ERROR
    if not lead:
        return "Judge it by ear", ""
    headline, tone = lead.clause.capitalize(), lead.tone
    if tone == GOOD and (flaw := next((grade for grade in grades if grade.tone == WARNING), None)):
        return f"{headline}, but {flaw.clause}", WARNING
    return headline, tone


def _scale(run: Run, cards: dict[str, Scorecard], card: Scorecard, key: str) -> Scale | None:
    if not card.values.get(key):
        return None
    before = cards.get(INPUT) or cards[f"{run.id}/base"]
    real = real_likeness(cards[REAL]) if key == "likeness" else cards[REAL].mean(key)
    return Scale(key, before.mean(key), card.estimate(key)[0], real)
