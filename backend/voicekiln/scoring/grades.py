"""Whether a figure is good, judged against the base and the real recordings."""

from collections.abc import Mapping
from dataclasses import dataclass

from voicekiln.audio.room import Room
from voicekiln.runs.records import Run
from voicekiln.scoring.measures import INPUT, REAL, Scorecard, verdict
from voicekiln.scoring.select_checkpoint import HARD_TO_FOLLOW, LEAST_GAIN_DB, ROUGH_BY, is_less_clear, is_rough

GOOD, WARNING, ERROR = "good", "warning", "error"
NEAR_ENOUGH = 0.7  # of the way from the base's likeness to the recordings'
FEWEST_REAL = 3  # held-out recordings; with fewer, any voice ties with them
CLEAR_GAIN_DB = 6.0  # a quarter of the noise's power is left
OFTEN_MISHEARD = 0.15  # more than for the recordings, however badly the base did


@dataclass(frozen=True)
class Grade:
    subject: str
    word: str
    tone: str  # empty if there is nothing to judge it against
    clause: str = ""  # for a headline


CLOSE = Grade("Likeness", "Close", GOOD, "it sounds like your recordings")
CLOSE_IN_NOISE = Grade("Likeness", "Unsure", WARNING, "it comes near your recordings, but their noise hides how near")


def grades_of(run: Run, cards: Mapping[str, Scorecard], card: Scorecard) -> dict[str, Grade]:
    """By measure, for those that were taken and that can be called good or bad."""
    before, real = cards.get(INPUT) or cards[f"{run.id}/base"], cards[REAL]
    graders = {"likeness": _likeness, "si_sdr": _cleaning, "wer": _clarity, "quality": _quality}
    grades = {key: grade(card, before, real) for key, grade in graders.items() if card.values.get(key)}
    # What noise hid from training it also hides from the comparison, so a voice can match them and not the speaker.
    if grades.get("likeness") == CLOSE and (room := run.scores.get("room")) and Room(**room).has_noise:
        grades["likeness"] = CLOSE_IN_NOISE
    return grades


def real_likeness(real: Scorecard) -> float | None:
    """The recordings' own likeness, if enough of them were held out to judge a voice by."""
    return real.mean("likeness") if len(real.values.get("likeness", ())) >= FEWEST_REAL else None


def falls_short(voice: Scorecard, base: Scorecard, real: Scorecard) -> bool:
    """Clearly less like the speaker than the recordings are, and not most of the way there.

    Or far easier to understand than they are. It has then kept the base's accent, which likeness hardly hears.
    """
    own, start, goal = voice.mean("likeness"), base.mean("likeness"), real_likeness(real)
    if own is None or start is None or goal is None:
        return False
    if verdict("wer", voice, real, at_least=OFTEN_MISHEARD) > 0:
        return True
    return verdict("likeness", voice, real) < 0 and own - start < NEAR_ENOUGH * (goal - start)


def _likeness(voice: Scorecard, base: Scorecard, real: Scorecard) -> Grade:
    change, has_base = verdict("likeness", voice, base), bool(base.values.get("likeness"))
    if change < 0:
        return Grade("Likeness", "Worse than before", ERROR, "training made it less like your recordings")
    if has_base and change == 0:
        return Grade("Likeness", "No better than before", WARNING, "training brought it no nearer to your recordings")
    if real_likeness(real) is None:
        if not has_base:
            return Grade("Likeness", "Nothing to compare with", "", "judge it by ear")
        return Grade("Likeness", "Better than before", "", "training brought it nearer to your recordings")
    if falls_short(voice, base, real) or (not has_base and verdict("likeness", voice, real) < 0):
        return Grade("Likeness", "Part of the way", WARNING, "it sounds partly like your recordings")
    return CLOSE


def _cleaning(cleaned: Scorecard, noisy: Scorecard, _: Scorecard) -> Grade:
    gain_db = (cleaned.mean("si_sdr") or 0) - (noisy.mean("si_sdr") or 0)
    if gain_db < LEAST_GAIN_DB:
        return Grade("Noise", "Hardly less", WARNING, "it removes next to no noise")
    if gain_db < CLEAR_GAIN_DB:
        return Grade("Noise", "Less", GOOD, "it removes some of the noise")
    return Grade("Noise", "Much less", GOOD, "it removes most of the noise")


def _clarity(voice: Scorecard, before: Scorecard, real: Scorecard) -> Grade:
    if (voice.mean("wer") or 0) > HARD_TO_FOLLOW:
        return Grade("Words", "Hard to understand", ERROR, "it is hard to understand")
    if is_less_clear(voice, before, real):
        return Grade("Words", "Less clear than before", WARNING, "it is less clear than before")
    if verdict("wer", voice, real, at_least=OFTEN_MISHEARD) < 0:
        return Grade("Words", "Often misheard", WARNING, "its words are often misheard")
    return Grade("Words", "Clear", GOOD)


def _quality(voice: Scorecard, before: Scorecard, real: Scorecard) -> Grade:
    if is_rough(voice, before, real):
        return Grade("Sound", "Rough", WARNING, "it is rough")
    if not real.values.get("quality"):
        return Grade("Sound", "No rougher than before", "")
    if verdict("quality", voice, real, at_least=ROUGH_BY) < 0:
        return Grade("Sound", "Rougher than recorded", "")
    if verdict("quality", voice, real, at_least=ROUGH_BY) > 0:
        return Grade("Sound", "Cleaner than recorded", GOOD)
    return Grade("Sound", "Like the recordings", GOOD)
