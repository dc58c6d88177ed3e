"""A text in the pieces that a model says at once, and their sounds joined again."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.text.scripts import foreign_script
from voicekiln.text.sentences import sentences
from voicekiln.tokenizers.cache import Unusable

PAUSE_S = 0.25
LONGEST_PHRASE = 300  # phonemes; beyond that Piper's speech falls apart, and Kokoro hurries

Phonemes = TypeVar("Phonemes", str, list[str])
MAX_LENGTH = 180  # in Latin letters: about 13 s
MIN_LENGTH = 20  # a model makes up speech around very short texts

_CLAUSE_END = re.compile(r"[,;:–—]\s+|[，、；：]")


def split_into_phrases(sentence: Phonemes) -> Iterator[Phonemes]:
    """A long sentence is cut at a comma, or else between words."""
    while len(sentence) > LONGEST_PHRASE:
        places = range(LONGEST_PHRASE // 3, LONGEST_PHRASE)
        cut = max(places, key=lambda at: (sentence[at - 1] in ",;:", sentence[at] == " ", at))
        yield sentence[:cut]
        sentence = sentence[cut:]
    yield sentence


def with_pauses(sounds: Sequence[np.ndarray], rate: int, pause_s: float = PAUSE_S) -> Audio:
    pause = np.zeros(round(pause_s * rate), np.float32)
    return Audio(np.concatenate([piece for sound in sounds for piece in (pause, sound)][1:]), rate)


def check_script(transcript: str, family: str) -> None:
    if script := foreign_script(transcript, family):
        raise Unusable(
            f'Its text is in {script} script, but the language is "{family}". '
            "Set the project's language to the one spoken."
        )


def passages(text: str, language: str = "en") -> list[str]:
    """What a codec model, which speaks for at most 15 seconds, can say in one go."""
    paragraphs = (" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text))
    pieces: list[str] = []
    for sentence in (sentence for paragraph in paragraphs for sentence in sentences(paragraph, language)):
        for part in _within_limit(sentence):
            short = pieces and min(spoken_length(pieces[-1]), spoken_length(part)) < MIN_LENGTH
            if short and spoken_length(f"{pieces[-1]} {part}") <= MAX_LENGTH:
                pieces[-1] += f" {part}"
            else:
                pieces.append(part)
    return [piece for piece in pieces if any(character.isalnum() for character in piece)]


def spoken_length(text: str) -> int:
    """A digit, or a Chinese, Japanese or Korean character, takes about as long as three letters."""
    return sum(3 if c.isdigit() or unicodedata.east_asian_width(c) == "W" else 1 for c in text)


def _within_limit(sentence: str) -> list[str]:
    parts = []
    while spoken_length(head := sentence[: MAX_LENGTH + 1]) > MAX_LENGTH:
        while spoken_length(head) > MAX_LENGTH:
            head = head[:-1]
        clauses = [end.end() for end in _CLAUSE_END.finditer(head, len(head) // 3)]
        cut = clauses[-1] if clauses else head.rfind(" ") + 1 or len(head)
        parts.append(sentence[:cut].strip())
        sentence = sentence[cut:].lstrip()
    return [*parts, sentence] if sentence else parts
