"""Which checkpoint to keep, and why, from likeness and words misheard."""

from collections.abc import Mapping
from dataclasses import dataclass

from voicekiln.scoring.measures import MEASURES, Scorecard, verdict
from voicekiln.speaking.voices import part_label

UNCLEAR_BY = 0.10  # one more word in ten misheard is too high a price for any gain in likeness
ROUGH_BY = 0.5
HARD_TO_FOLLOW = 0.5


@dataclass(frozen=True)
class Recommendation:
    voice: str
    reason: str
    ties: list[str]


def recommend(cards: Mapping[str, Scorecard]) -> Recommendation | None:
    """`cards` are in the order of training. None if no voice was measured for likeness or words."""
    usable = {name: card for name, card in cards.items() if card.values.get("likeness") or card.values.get("wer")}
    if not usable:
        return None
    latest_first = list(usable)[::-1]
    clearest = usable[min(latest_first, key=lambda name: usable[name].mean("wer") or 0)]
    clear = [name for name in latest_first if verdict("wer", usable[name], clearest, at_least=UNCLEAR_BY) >= 0]
    has_likeness = bool(clearest.values.get("likeness"))
    leader = usable[max(clear, key=lambda name: usable[name].mean("likeness") or 0)] if has_likeness else clearest
    chosen, *ties = [
        name for name in clear if all(verdict(key, usable[name], leader) >= 0 for key in ("likeness", "wer"))
    ]

    merit = "sounds most like the speaker" if has_likeness else "is the easiest to understand"
    if len(usable) == 1:
        reason = "It is the only checkpoint that was scored."
    elif ties:
        reason = f"It ties with {_listed(ties)} as the one that {merit}, and a tie goes to the later checkpoint."
    else:
        reason = f"Of the {len(usable)} checkpoints scored, it {merit}."
    if unclear := [name for name in latest_first if name not in clear]:
        reason += f" Set aside as much harder to understand: {_listed(unclear)}."
    return Recommendation(chosen, reason, ties[::-1])


def concerns(voice: Scorecard, base: Scorecard, real: Scorecard) -> list[str]:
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
                f"The voice is not measurably more like the speaker than its base was ({against_base('likeness')}). "
                "Train for longer."
            )
    if verdict("wer", voice, base, at_least=UNCLEAR_BY / 2) < 0:
        found.append(
            f"This run got worse than its base: more words are misheard ({against_base('wer')}). "
            "Check that the transcripts match the clips, or add recordings."
        )
    elif (voice.mean("wer") or 0) > HARD_TO_FOLLOW:
        found.append(
            "Over half of its words were misheard. Listen before you use it, and check the project's language."
        )
    if all(verdict("quality", voice, other, at_least=ROUGH_BY) < 0 for other in (base, real)):
        found.append(
            f"It sounds rougher than your recordings and its base ({against_base('quality')}). Train for longer."
        )
    return found


def _listed(latest_first: list[str]) -> str:
    *others, last = [part_label(name) for name in reversed(latest_first)]
    return f"{', '.join(others)} and {last}" if others else last
