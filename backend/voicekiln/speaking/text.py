"""From what the user typed to the passages that a voice is given."""

import re
import unicodedata

from voicekiln.dataset.text import tidy_text
from voicekiln.errors import InputError
from voicekiln.speaking.normalize_en import write_out
from voicekiln.speaking.pronunciations import respell

MOST_CHARACTERS = 20_000  # about 20 minutes of speech
PASSAGE_CHARACTERS = 400  # a voice's memory grows with the square of what it says in one breath
_BREAKS_BY_PREFERENCE = (r"[.!?…।؟][\"'”’)]? |[。！？]", r"[,;:—،] |[，、；]", " ")


def check_text(text: str | None) -> str:
    if text and len(text) > MOST_CHARACTERS:
        raise InputError(
            f"That text has {len(text):,} characters, and {MOST_CHARACTERS:,} (about 20 minutes of speech) "
            "can be spoken at a time. Divide it into parts."
        )
    if not text or not _has_words(text):
        raise InputError("There is nothing to say. Type some words first.")
    return text


def passages(text: str, language: str, pronunciations: dict[str, str]) -> list[str]:
    found = []
    for paragraph in re.split(r"\n\s*\n", check_text(text)):
        spoken = respell(tidy_text(paragraph) or "", pronunciations)
        found += divide(write_out(spoken) if language.split("_")[0] == "en" else spoken)
    check_text(" ".join(found)[:MOST_CHARACTERS])  # a pronunciation can be mere punctuation
    return [passage for passage in found if _has_words(passage)]


def divide(text: str) -> list[str]:
    """Pieces of at most `PASSAGE_CHARACTERS`, cut after a sentence, or else a clause, or else a word."""
    pieces = []
    while len(text) > PASSAGE_CHARACTERS:
        head = text[:PASSAGE_CHARACTERS]
        ends = ([match.end() for match in re.finditer(pattern, head)] for pattern in _BREAKS_BY_PREFERENCE)
        cut = next((found[-1] for found in ends if found), PASSAGE_CHARACTERS)
        pieces.append(text[:cut].strip())
        text = text[cut:]
    return [*pieces, text.strip()]


def scripts_of(text: str) -> set[str]:
    """The writing systems of its letters, such as "Latin" and "Cyrillic"."""
    letters = set(unicodedata.normalize("NFKC", text))
    names = (unicodedata.name(letter, "").split(" ")[0] for letter in letters if unicodedata.category(letter)[0] == "L")
    scripts = {name.split("-")[0].title() for name in names if name and name not in ("MODIFIER", "IDEOGRAPHIC")}
    return {"Chinese" if script == "Cjk" else script for script in scripts}


def script_warning(text: str, known: set[str]) -> str | None:
    foreign = sorted(scripts_of(text) - known)
    if not foreign or not known:
        return None
    return (
        f"This voice was not trained on {' or '.join(foreign)} writing, so it may skip those words or spell them "
        f"out. Write them as they sound in {' or '.join(sorted(known))} letters, or train a voice in that language."
    )


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
