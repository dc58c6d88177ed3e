"""The sound of what is typed in Talk, and of saved phrases, from a process that must stay free of models."""

from dataclasses import dataclass
from pathlib import Path

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, move, remove
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.phrases import SPOKEN, Phrase, spoken_copies
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.streaming import with_short_opening
from voicekiln.speaking.synthesize import utterances
from voicekiln.speaking.text import checked_reading
from voicekiln.speaking.voices import voice_in_use


@dataclass(frozen=True)
class Part:
    wav: bytes
    is_last: bool
    warning: str | None


def typed_part(speaker: SynthesisClient, project: Project, text: str, number: int) -> Part:
    """A text is spoken a sentence at a time, so that it starts soon. Nothing of it stays on the disk."""
    voice = voice_in_use(project, verify=False)
    found = checked_reading(text, voice, saved_pronunciations(project))
    parts = with_short_opening(utterances(found.passages))
    if not 0 <= number < len(parts):
        raise InputError("The voice was changed in the middle of that text. Press Repeat.")
    file = project.path(speaker.utter(voice, [parts[number]], SynthesisOptions(speed_in_use(project))))
    wav = file.read_bytes()
    remove(file)
    return Part(wav, number == len(parts) - 1, found.warning)


def delivery_stamp(project: Project) -> str:
    """Changes whenever the same words could sound different. Empty while there is no voice."""
    try:
        voice = voice_in_use(project, verify=False)
    except InputError:
        return ""
    return fingerprint(voice.stamp(), speed_in_use(project), saved_pronunciations(project))


def phrase_sound(speaker: SynthesisClient, project: Project, phrase: Phrase) -> Path:
    """A WAV: its recording, or else the voice's speech, which is made once."""
    if phrase.recording:
        if not (file := project.path(phrase.recording)).is_file() or file.suffix != ".wav":
            raise InputError(f'The recording of "{phrase.text}" is missing. Restore {phrase.recording}, or delete it.')
        return file
    file = project.path(f"{SPOKEN}/{phrase.id}-{fingerprint(phrase.text, delivery_stamp(project))}.wav")
    if not file.exists():
        made = speaker.say(voice_in_use(project, verify=False), phrase.text, SynthesisOptions(speed_in_use(project)))
        for outdated in set(spoken_copies(project, phrase.id)) - {file}:
            remove(outdated)
        file.parent.mkdir(exist_ok=True)
        move(project.path(made.audio), file)
    return file


def phrase_warning(project: Project, phrase: Phrase) -> str | None:
    """What the voice leaves out of it, or why it cannot say it."""
    if phrase.recording:
        return None
    try:
        return checked_reading(phrase.text, voice_in_use(project, verify=False), saved_pronunciations(project)).warning
    except InputError as error:
        return str(error)
