"""Which checkpoint to keep, and why, from words misheard and a leading measure such as likeness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.scoring.measures import MEASURES, Scorecard, verdict
from voicekiln.speaking.voices import part_label

UNCLEAR_BY = 0.10  # one more word in ten misheard is too high a price for any gain in likeness
LESS_CLEAR_BY = 0.05  # enough to break a tie in likeness, or to warn of
ROUGH_BY = 0.5
HARD_TO_FOLLOW = 0.5
LEAST_GAIN_DB = 1.0
AUDIBLE_SEMITONES, FEWEST_PITCHED_CLIPS = 2.5, 3
MERITS = {"likeness": "sounds most like the speaker", "si_sdr": "comes nearest to the clean recordings"}


@dataclass(frozen=True)
class Recommendation:
    voice: str
    reason: str
    ties: list[str]


def recommend(cards: Mapping[str, Scorecard], lead: str = "likeness") -> Recommendation | None:
    """`cards` are in the order of training. None if no voice was measured by `lead` or for words."""
    usable = {name: card for name, card in cards.items() if card.values.get(lead) or card.values.get("wer")}
    if not usable:
        return None
    clear = _among_the_best(usable, "wer", UNCLEAR_BY)
    chosen, *ties = reversed(_among_the_best(_among_the_best(clear, lead), "wer", LESS_CLEAR_BY))

    has_lead = bool(usable[chosen].values.get(lead))
    merit = MERITS[lead] if has_lead else "is the easiest to understand"
    if len(usable) == 1:
        reason = "It is the only checkpoint that was scored."
    elif ties:
        reason = f"It ties with {_listed(ties)} as the one that {merit}, and a tie goes to the later checkpoint."
    else:
        reason = f"Of the {len(usable)} checkpoints scored, it {merit}."
        if has_lead and len(_among_the_best(clear, lead)) > 1:
            reason = f"Several checkpoints tie as the one that {merit}, and it is the easiest of them to understand."
    if unclear := [name for name in reversed(usable) if name not in clear]:
        reason += f" Set aside as much harder to understand: {_listed(unclear)}."
    return Recommendation(chosen, reason, ties[::-1])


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
    if verdict("wer", voice, base, at_least=LESS_CLEAR_BY) < 0:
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


def is_rough(voice: Scorecard, base: Scorecard, real: Scorecard) -> bool:
    return all(verdict("quality", voice, other, at_least=ROUGH_BY) < 0 for other in (base, real))


def cleaning_concerns(cleaned: Scorecard, noisy: Scorecard) -> list[str]:
    """Ways in which an enhancer left its input no better."""
    found = []
    before, after = noisy.mean("si_sdr"), cleaned.mean("si_sdr")
    if before is not None and after is not None and after - before < LEAST_GAIN_DB:
        found.append("It removes next to no noise yet. Train for longer, and check that the clips are clean.")
    if verdict("wer", cleaned, noisy, at_least=LESS_CLEAR_BY) < 0:
        found.append("More words are misheard after its cleaning than before. Train for longer, or clean more gently.")
    return found


def _among_the_best(cards: Mapping[str, Scorecard], key: str, at_least: float = 0) -> dict[str, Scorecard]:
    """Those that are not clearly worse than the best by this measure: all of them, if it is missing."""
    best = max(cards.values(), key=lambda card: MEASURES[key].direction * (card.mean(key) or 0))
    return {name: card for name, card in cards.items() if verdict(key, card, best, at_least=at_least) >= 0}


def _listed(latest_first: list[str]) -> str:
    *others, last = [part_label(name) for name in reversed(latest_first)]
    return f"{', '.join(others)} and {last}" if others else last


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
