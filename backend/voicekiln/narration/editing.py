"""Correcting a sentence, or taking it again. The page's speaking process says it at once, with no job."""

from dataclasses import replace
from typing import Any

from voicekiln.audio.decode import read_audio
from voicekiln.errors import InputError
from voicekiln.narration.records import Narration, voice_gone, voice_with_sound
from voicekiln.narration.script import Line
from voicekiln.narration.takes import Take
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import Utterance
from voicekiln.speaking.text import left_out_warning
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.characters import tidy_text
from voicekiln.text.normalize import has_speech
from voicekiln.text.passages import Reader

LONGEST_CORRECTION = 1000


def as_said(line: Line, written: str, voice: NamedVoice, pronunciations: dict[str, str]) -> dict[str, Any]:
    """The fields of a line that follow from its words."""
    language, any_script = voice.run.language, voice.recipe.reads_any_script
    spoken, left_out = Reader(language, pronunciations, any_script).spoken_form(written, is_heading=bool(line.chapter))
    return {"spoken": spoken, "left_out": left_out}


def take_again(narration: Narration, line_id: str, text: str, speaker: SynthesisClient) -> None:
    """With other words, if `text` differs. Nothing is saved unless the voice says it."""
    project, script = narration.project, narration.script()
    line = next((line for line in script.lines if line.id == line_id), None) if script else None
    if not script or not line:
        raise InputError("That sentence is no longer in the narration. Reload the page.")
    if not (voice := voice_with_sound(project, script.delivery, script.sound)):
        raise voice_gone(narration.name)
    if len(written := tidy_text(text) or "") > LONGEST_CORRECTION:
        raise InputError(f"A correction can have {LONGEST_CORRECTION:,} characters. Make a longer one in the file.")
    edit = as_said(line, written, voice, saved_pronunciations(project))
    edit["take"] = line.take + 1 if edit["spoken"] == line.spoken else 0
    if written != line.written:
        edit["written"] = written
    if not has_speech((line := replace(line, **edit)).spoken):
        nothing = "There is nothing to say in that. To drop a sentence, take it out of the file."
        raise InputError(left_out_warning(line.left_out) or nothing)
    made = speaker.utter(voice, [Utterance(line.spoken, 0)], script.synthesis(line))
    Take(project, script.key(line)).save(read_audio(project.path(made)))
    narration.save_edits({line.id: edit})
