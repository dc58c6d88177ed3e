"""The one thing to do next, from a run's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from voicekiln import wording
from voicekiln.audio.room import NOISY_BELOW_DB, Room
from voicekiln.dataset.checks.health import GOOD_MINUTES, LEAST_MINUTES
from voicekiln.runs.records import Run
from voicekiln.scoring.grades import falls_short, real_likeness
from voicekiln.scoring.measures import Scorecard, verdict
from voicekiln.scoring.select_checkpoint import HARD_TO_FOLLOW, LESS_CLEAR_BY, is_rough


class Advice(StrEnum):
    """The values are stored with a run's scores, as "advice_code"."""

    GOOD = auto()
    UNMEASURED = auto()
    RECORD_MORE = auto()
    QUIETER_ROOM = auto()
    TRAIN_LONGER = auto()


RECORD_MORE, QUIETER_ROOM, TRAIN_LONGER = "Record more", "Find a quieter room", "Train longer"
Advised = tuple[Advice, str]


@dataclass(frozen=True)
class Figures:
    voice: Scorecard
    earlier: Sequence[Scorecard]  # the checkpoints before it if it is the last, and otherwise none
    base: Scorecard
    real: Scorecard
    seconds: float  # of the recordings
    room: Room | None  # theirs
    learned_room: bool = False
    off_pitch: bool = False


def advice_of(run: Run) -> Advice | None:
    return Advice(code) if (code := run.scores.get("advice_code")) else None


def advise(figures: Figures) -> Advised:
    """The first cause that the figures show, in the order in which mending them pays."""
    room, amount = figures.room, wording.duration(figures.seconds)
    fault = _shortfall(figures)
    if room and room.audible and figures.learned_room:
        return Advice.QUIETER_ROOM, (
            "Find a quieter room and record again: the voice has learned this one's noise or echo."
        )
    if not figures.voice.values.get("likeness"):
        return Advice.UNMEASURED, "Judge it by ear: its likeness could not be measured."
    if fault and _still_improving(figures):
        return Advice.TRAIN_LONGER, f"Train longer: {fault}, and it was still improving at the end."
    if room and (room.snr_db < NOISY_BELOW_DB or room.has_echo):
        return Advice.QUIETER_ROOM, (
            "Find a quieter room for a better voice: noise or echo hides part of your speech in these recordings."
        )
    if fault and figures.seconds < GOOD_MINUTES * 60:
        return Advice.RECORD_MORE, (
            f"Record more, to {GOOD_MINUTES} minutes or over: {fault}, and it had only {amount} to learn from."
        )
    if fault:
        return Advice.TRAIN_LONGER, f"Train longer: {fault}, though it had {amount} to learn from."
    if figures.seconds < LEAST_MINUTES * 60:
        return Advice.RECORD_MORE, (
            f"Record more: its figures are good, but {amount} cannot show it all the sounds of your speech."
        )
    if figures.off_pitch:
        return Advice.UNMEASURED, (
            "Judge it by ear: its figures are good, but it does not speak at the pitch of your recordings."
        )
    if real_likeness(figures.real) is None:
        return Advice.UNMEASURED, (
            "Judge it by ear: its figures show no fault, but too few recordings were held out to compare it with."
        )
    return Advice.GOOD, (
        "It is good: it comes near your recordings, and the figures show no fault. Listen to it, and use it."
    )


def advise_enhancer(concerns: Sequence[str]) -> Advised:
    if concerns:
        return Advice.TRAIN_LONGER, "Train longer: it does not yet leave a noisy recording better than it was."
    return Advice.GOOD, "It is good on made-up noise. Try it on a noisy recording of your own."


def _shortfall(figures: Figures) -> str | None:
    voice, base, real = figures.voice, figures.base, figures.real
    if (voice.mean("wer") or 0) > HARD_TO_FOLLOW or verdict("wer", voice, base, at_least=LESS_CLEAR_BY) < 0:
        return "too many of its words are misheard"
    if falls_short(voice, base, real):
        return "it is not yet much like the speaker"
    if base.values.get("likeness") and verdict("likeness", voice, base) <= 0:
        return "it is no more like the speaker than before training"
    return "it sounds rough" if figures.learned_room or is_rough(voice, base, real) else None


def _still_improving(figures: Figures) -> bool:
    if not figures.earlier:
        return False
    return verdict("likeness", figures.voice, figures.earlier[len(figures.earlier) // 2]) > 0
