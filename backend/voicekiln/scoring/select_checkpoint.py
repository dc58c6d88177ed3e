"""Which checkpoint to keep, and why, from words misheard and a leading measure such as likeness."""

from collections.abc import Mapping
from dataclasses import dataclass

from voicekiln.scoring.measures import MEASURES, Scorecard, verdict
from voicekiln.speaking.voices import part_label

UNCLEAR_BY = 0.10  # one more word in ten misheard is too high a price for any gain in likeness
LESS_CLEAR_BY = 0.05  # enough to break a tie in likeness, or to warn of
ROUGH_BY = 0.5
HARD_TO_FOLLOW = 0.5
LEAST_GAIN_DB = 1.0
MERITS = {"likeness": "sounds most like the speaker", "si_sdr": "comes nearest to the clean recordings"}


@dataclass(frozen=True)
class Recommendation:
    voice: str
    reason: str
    ties: list[str]


def recommend(cards: Mapping[str, Scorecard], lead: str = "likeness", *, latest: bool = False) -> Recommendation | None:
    """`cards` are in the order of training. None if no voice was measured by `lead` or for words.

    With `latest`, only words can count against a later one.
    """
    usable = {name: card for name, card in cards.items() if card.values.get(lead) or card.values.get("wer")}
    if not usable:
        return None
    clear = _among_the_best(usable, "wer", UNCLEAR_BY)
    best = list(clear)[-1:] if latest else list(_among_the_best(_among_the_best(clear, lead), "wer", LESS_CLEAR_BY))
    chosen, *ties = reversed(best)

    has_lead = bool(usable[chosen].values.get(lead))
    merit = MERITS[lead] if has_lead else "is the easiest to understand"
    if latest:
        reason = f"It has trained the longest{' of those that speak clearly' * (chosen != list(cards)[-1])}."
    elif len(usable) == 1:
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


def is_less_clear(voice: Scorecard, base: Scorecard, real: Scorecard) -> bool:
    """Than the base, unless the recordings are misheard still more: then it has learned an accent."""
    return verdict("wer", voice, base, at_least=LESS_CLEAR_BY) < 0 and verdict("wer", voice, real) <= 0


def is_rough(voice: Scorecard, base: Scorecard, real: Scorecard) -> bool:
    return all(verdict("quality", voice, other, at_least=ROUGH_BY) < 0 for other in (base, real))


def _among_the_best(cards: Mapping[str, Scorecard], key: str, at_least: float = 0) -> dict[str, Scorecard]:
    """Those that are not clearly worse than the best by this measure: all of them, if it is missing."""
    best = max(cards.values(), key=lambda card: MEASURES[key].direction * (card.mean(key) or 0))
    return {name: card for name, card in cards.items() if verdict(key, card, best, at_least=at_least) >= 0}


def _listed(latest_first: list[str]) -> str:
    *others, last = [part_label(name) for name in reversed(latest_first)]
    return f"{', '.join(others)} and {last}" if others else last
