"""Correcting a sentence, or taking it again. The page's speaking process says it at once, with no job."""

from dataclasses import replace
from typing import Any

from voicekiln.audio.decode import read_audio
from voicekiln.errors import InputError
from voicekiln.narration.records import Narration, sound_of
from voicekiln.narration.takes import Take
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import Utterance
from voicekiln.speaking.voices import NamedVoice, find_voice
from voicekiln.text.characters import tidy_text
from voicekiln.text.passages import passages

LONGEST_CORRECTION = 1000


def spoken_form(text: str, voice: NamedVoice) -> str:
    found = passages(text, voice.run.language, saved_pronunciations(voice.run.project))
    return " ".join(passage.spoken for passage in found)


def take_again(narration: Narration, line_id: str, text: str, speaker: SynthesisClient) -> None:
    """With other words, if `text` differs. Nothing is saved unless the voice says it."""
    project, script = narration.project, narration.script()
    line = next((line for line in script.lines if line.id == line_id), None) if script else None
    if not script or not line:
        raise InputError("That sentence is no longer in the narration. Reload the page.")
    voice = find_voice(project, script.delivery.voice)
    if sound_of(voice, script.delivery) != script.sound:
        raise InputError("The voice has changed since this was narrated. Narrate it again first.")
    if len(written := tidy_text(text) or "") > LONGEST_CORRECTION:
        raise InputError(f"A correction can have {LONGEST_CORRECTION:,} characters. Make a longer one in the file.")
    edit: dict[str, Any] = {"take": line.take + 1}
    if written != line.written:
        edit = {"written": written, "spoken": spoken_form(written, voice), "take": 0}
    if not (line := replace(line, **edit)).spoken:
        raise InputError("There is nothing to say in that. To drop a sentence, take it out of the file.")
    made = speaker.utter(voice, [Utterance(line.spoken, 0)], script.synthesis(line))
    Take(project, script.key(line)).save(read_audio(project.path(made)))
    narration.save_edits({line.id: edit})
