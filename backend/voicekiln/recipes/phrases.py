"""What the recipes that read phonemes ask of a text."""

from collections.abc import Iterator
from typing import TypeVar

from voicekiln.text.scripts import foreign_script
from voicekiln.tokenizers.cache import Unusable

LONGEST_PHRASE = 300  # phonemes; beyond that Piper's speech falls apart, and Kokoro hurries

Phonemes = TypeVar("Phonemes", str, list[str])


def split_into_phrases(sentence: Phonemes) -> Iterator[Phonemes]:
    """A long sentence is cut at a comma, or else between words."""
    while len(sentence) > LONGEST_PHRASE:
        places = range(LONGEST_PHRASE // 3, LONGEST_PHRASE)
        cut = max(places, key=lambda at: (sentence[at - 1] in ",;:", sentence[at] == " ", at))
        yield sentence[:cut]
        sentence = sentence[cut:]
    yield sentence


def check_script(transcript: str, family: str) -> None:
    if script := foreign_script(transcript, family):
        raise Unusable(
            f'Its text is in {script} script, but the language is "{family}". '
            "Set the project's language to the one spoken."
        )
