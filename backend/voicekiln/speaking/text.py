"""From what the user typed to the passages that a voice is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from voicekiln.errors import InputError
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.characters import has_words, scripts_of
from voicekiln.text.directions import NARRATOR
from voicekiln.text.languages import family_of
from voicekiln.text.normalize import spoken_text
from voicekiln.text.passages import Passage, joined, passages
from voicekiln.text.scripts import unreadable

MOST_CHARACTERS = 20_000  # about 20 minutes of speech
MOST_PAUSES_S = 1200  # in so many characters
MOST_NAMED = 80  # characters of what is left out
_NOTHING_TO_SAY = "There is nothing to say. Type some words first."


@dataclass(frozen=True)
class Reading:
    """What a voice will make of a text, known before any of it is spoken."""

    passages: list[Passage]  # each has something to say
    left_out: list[str]
    warning: str | None


def reading(text: str, voice: NamedVoice, pronunciations: Mapping[str, str]) -> Reading:
    found = passages(text, voice.run.language, pronunciations, any_script=voice.recipe.reads_any_script)
    spoken = [passage for passage in found if passage.spoken]
    left_out = [word for passage in found for word in passage.left_out]
    warning = left_out_warning(left_out) or untrained_script_warning(" ".join(each.spoken for each in spoken), voice)
    if any(passage.voice != NARRATOR for passage in spoken):
        warning = f"{warning or ''} One voice says all of this: only a book follows [voice:name].".lstrip()
    if sum(each.lead_s + (each.hold_s or 0) for each in spoken) > MOST_PAUSES_S * max(1, len(text) / MOST_CHARACTERS):
        raise InputError(f"The text's pauses add up to over {MOST_PAUSES_S // 60} minutes. Divide it into parts.")
    return Reading(spoken, left_out, warning)


def checked_reading(text: str, voice: NamedVoice, pronunciations: Mapping[str, str]) -> Reading:
    if (found := reading(check_text(text), voice, pronunciations)).passages:
        return found
    if found.left_out:
        raise unreadable(" ".join(found.left_out), family_of(voice.run.language))
    raise InputError(_NOTHING_TO_SAY)


def left_out_warning(words: Sequence[str]) -> str | None:
    if not (named := " ".join(words)):
        return None
    scripts = " or ".join(sorted(scripts_of(named)))
    shown = f'"{named}"' if len(named) <= MOST_NAMED else f'"{named[:MOST_NAMED]}…" ({len(words):,} words in all)'
    return f"Left out {shown}, since this voice cannot read {scripts} script. Give a pronunciation in its own letters."


def untrained_script_warning(spoken: str, voice: NamedVoice) -> str | None:
    """For a voice that tries every script."""
    if not voice.recipe.reads_any_script:
        return None
    return script_warning(spoken, scripts_of("".join(clip.text or "" for clip in voice.run.snapshot()["train"])))


def check_text(text: str | None) -> str:
    if text and len(text) > MOST_CHARACTERS:
        raise InputError(
            f"That text has {len(text):,} characters, and {MOST_CHARACTERS:,} (about 20 minutes of speech) "
            "can be spoken at a time. Divide it into parts."
        )
    if not text or not has_words(text):
        raise InputError(_NOTHING_TO_SAY)
    return text


def words_shown(text: str, voice: NamedVoice, pronunciations: Mapping[str, str]) -> str:
    """A line for each passage, as a voice that reads phonemes is given it, and one for what is left out."""
    found = checked_reading(text, voice, pronunciations)
    said = [spoken_text(passage.spoken, voice.run.language) for passage in joined(found.passages)]
    return "\n".join(filter(None, [*said, found.warning]))


def script_warning(text: str, known: set[str]) -> str | None:
    foreign = sorted(scripts_of(text) - known)
    if not foreign or not known:
        return None
    return (
        f"This voice was not trained on {' or '.join(foreign)} writing, so it may skip those words or spell them "
        f"out. Write them as they sound in {' or '.join(sorted(known))} letters, or train a voice in that language."
    )
