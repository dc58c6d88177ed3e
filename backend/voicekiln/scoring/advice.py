"""What a run's figures show to be wrong, and the one thing to do next."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np

from voicekiln import wording
from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.audio.room import NOISY_BELOW_DB, Room
from voicekiln.dataset.checks.health import GOOD_MINUTES, LEAST_MINUTES
from voicekiln.runs.records import Run
from voicekiln.scoring.grades import falls_short, real_likeness
from voicekiln.scoring.measures import MEASURES, Scorecard, verdict
from voicekiln.scoring.select_checkpoint import HARD_TO_FOLLOW, LEAST_GAIN_DB, LESS_CLEAR_BY, is_less_clear, is_rough

AUDIBLE_SEMITONES, FEWEST_PITCHED_CLIPS = 2.5, 3
WORSE_THAN_BASE_DB = 4  # some bases bring a room of their own


class Advice(StrEnum):
    """The values are stored with a run's scores, as "advice_code"."""

    GOOD = auto()
    UNMEASURED = auto()
    RECORD_MORE = auto()
    QUIETER_ROOM = auto()
    TRAIN_LONGER = auto()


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
    fault = shortfall(figures.voice, figures.base, figures.real, learned_room=figures.learned_room)
    if room and room.audible and figures.learned_room:
        return Advice.QUIETER_ROOM, (
            "Find a quieter room and record again: the voice has learned this one's noise or echo."
        )
    if not figures.voice.values.get("likeness"):
        return Advice.UNMEASURED, "Judge it by ear: its likeness could not be measured."
    if fault and _still_improving(figures) and figures.seconds >= LEAST_MINUTES * 60:  # with less, it would overfit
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
        return Advice.RECORD_MORE, f"Record more: {amount} cannot show it all the sounds of your speech."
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


def shortfall(voice: Scorecard, base: Scorecard, real: Scorecard, *, learned_room: bool = False) -> str | None:
    if (voice.mean("wer") or 0) > HARD_TO_FOLLOW or is_less_clear(voice, base, real):
        return "too many of its words are misheard"
    if falls_short(voice, base, real):
        return "it is not yet much like the speaker"
    if base.values.get("likeness") and verdict("likeness", voice, base) <= 0:
        return "it is no more like the speaker than before training"
    return "it sounds rough" if learned_room or is_rough(voice, base, real) else None


def _still_improving(figures: Figures) -> bool:
    if not figures.earlier:
        return False
    return verdict("likeness", figures.voice, figures.earlier[len(figures.earlier) // 2]) > 0


def concerns(voice: Scorecard, base: Scorecard, real: Scorecard, *, from_scratch: bool = False) -> list[str]:
    """Ways in which training left the voice no better than its base."""
    found = []

    def against_base(key: str) -> str:
        return " against the base's ".join(MEASURES[key].shown(card.estimate(key)[0]) for card in (voice, base))

    if voice.values.get("likeness") and base.values.get("likeness"):
        if (change := verdict("likeness", voice, base)) < 0:
            found.append(
                f"This run got worse than its base: it sounds less like the speaker ({against_base('likeness')}). "
                "Check the clips for other voices and noise, or lower the learning rate."
            )
        elif change == 0:
            found.append(
                f"The voice is not measurably more like the speaker than its base was ({against_base('likeness')})."
            )
    if is_less_clear(voice, base, real):
        found.append(
            f"This run got worse than its base: more words are misheard ({against_base('wer')}). "
            "Check that the transcripts match the clips, or add recordings."
        )
    elif (voice.mean("wer") or 0) > HARD_TO_FOLLOW:
        advice = (
            "A voice trained from scratch needs many hours of speech and a GPU before it says words."
            if from_scratch
            else "Listen before you use it, and check the project's language."
        )
        found.append(f"Over half of its words were misheard. {advice}")
    if is_rough(voice, base, real):
        found.append(f"It sounds rougher than your recordings and its base ({against_base('quality')}).")
    return found


def room_concerns(voice: Room | None, base: Room | None, card: Scorecard) -> list[str]:
    if not voice or not base:
        return []
    found = []
    if voice.has_noise and voice.snr_db < base.snr_db - WORSE_THAN_BASE_DB:
        found.append(f"noise, which lies {voice.snr_db:.0f} dB under its speech, against the base's {base.snr_db:.0f}")
    if voice.has_echo and voice.echo_db > base.echo_db + WORSE_THAN_BASE_DB:
        found.append("an echo")
    if not found:
        return []
    text = f"The voice has learned {', and '.join(found)}."
    if (quality := card.mean("quality")) is not None:
        text += f" Its quality of {MEASURES['quality'].shown(quality)} may flatter it: DNSMOS can overlook this."
    return [text]


def pitch_concerns(spoken: Sequence[tuple[np.ndarray, int]], real: Sequence[tuple[np.ndarray, int]]) -> list[str]:
    """Likeness hears mostly timbre, so it can be high for a voice that has kept its base's pitch."""
    if len(real) < FEWEST_PITCHED_CLIPS:
        return []
    own, wanted = median_pitch_hz(spoken), median_pitch_hz(real)
    if abs(12 * np.log2(own / wanted)) <= AUDIBLE_SEMITONES:
        return []
    return [
        f"The voice speaks {'higher' if own > wanted else 'lower'} than the recordings: at about {own:.0f} Hz, against "
        f"{wanted:.0f} Hz. Listen to it. A base of a nearer pitch, or recordings in an evener tone, should help."
    ]


def cleaning_concerns(cleaned: Scorecard, noisy: Scorecard) -> list[str]:
    """Ways in which an enhancer left its input no better."""
    found = []
    before, after = noisy.mean("si_sdr"), cleaned.mean("si_sdr")
    if before is not None and after is not None and after - before < LEAST_GAIN_DB:
        found.append("It removes next to no noise yet. Train for longer, and check that the clips are clean.")
    if verdict("wer", cleaned, noisy, at_least=LESS_CLEAR_BY) < 0:
        found.append("More words are misheard after its cleaning than before. Train for longer, or clean more gently.")
    return found
