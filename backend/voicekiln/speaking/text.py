"""From what the user typed to the passages that a voice is given."""

from collections.abc import Mapping

from voicekiln.errors import InputError
from voicekiln.text.characters import has_words, scripts_of
from voicekiln.text.normalize import spoken_text
from voicekiln.text.passages import Passage, joined, passages

MOST_CHARACTERS = 20_000  # about 20 minutes of speech
_NOTHING_TO_SAY = "There is nothing to say. Type some words first."


def check_text(text: str | None) -> str:
    if text and len(text) > MOST_CHARACTERS:
        raise InputError(
            f"That text has {len(text):,} characters, and {MOST_CHARACTERS:,} (about 20 minutes of speech) "
            "can be spoken at a time. Divide it into parts."
        )
    if not text or not has_words(text):
        raise InputError(_NOTHING_TO_SAY)
    return text


def checked_passages(text: str, language: str, pronunciations: Mapping[str, str]) -> list[Passage]:
    if not (found := joined(passages(check_text(text), language, pronunciations))):
        raise InputError(_NOTHING_TO_SAY)
    return found


def words_said(text: str, language: str, pronunciations: Mapping[str, str]) -> list[str]:
    """A line for each passage, as a voice that reads phonemes is given it."""
    spoken = (spoken_text(passage.spoken, language) for passage in checked_passages(text, language, pronunciations))
    return list(filter(None, spoken))


def script_warning(text: str, known: set[str]) -> str | None:
    foreign = sorted(scripts_of(text) - known)
    if not foreign or not known:
        return None
    return (
        f"This voice was not trained on {' or '.join(foreign)} writing, so it may skip those words or spell them "
        f"out. Write them as they sound in {' or '.join(sorted(known))} letters, or train a voice in that language."
    )
