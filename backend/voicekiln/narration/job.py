"""The worker's side: speak the sentences that have no take yet, then write the files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.audio.encoder import RATE
from voicekiln.errors import InputError
from voicekiln.memory import release_memory
from voicekiln.narration.book import Book
from voicekiln.narration.editing import spoken_form
from voicekiln.narration.output import Cue, chapters_of, lay_out, write_sound, write_subtitles
from voicekiln.narration.records import Delivery, Narration, Script, forget_unused_takes, sound_of
from voicekiln.narration.script import write_script
from voicekiln.narration.takes import Take
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.speaking.device import free_device
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import Utterance, known_scripts, load, utter
from voicekiln.speaking.text import script_warning
from voicekiln.speaking.voices import NamedVoice, find_voice

_LEFT_OUT = "Left out. "


def narrate_job(
    project: Project,
    progress: Progress,
    name: str,
    version: str,
    delivery: dict[str, Any],
    out: str,
    subtitles: str | None,
    check: bool,
) -> dict[str, Any]:
    narration, voice = Narration(project, name), find_voice(project, delivery["voice"])
    progress.update("Dividing the text into sentences")
    book = narration.book(version)
    script = _plan(narration, book, voice, Delivery(**delivery))
    if warning := script_warning("".join({c for line in script.lines for c in line.spoken}), known_scripts(voice.run)):
        progress.note(warning, warning=True)
    lengths, spoken = _speak_missing(voice, script, progress)
    release_memory()
    cues = lay_out(script, lengths)
    if not any(lengths):
        raise InputError(next(_doubtful(project, script, cues))["reason"].removeprefix(_LEFT_OUT))
    write_sound(project, book, script, cues, Path(out), progress)
    if subtitles:
        write_subtitles(cues, Path(subtitles))
    narration.record_files(script, cues[-1].next_start / RATE, [Path(file) for file in (out, subtitles) if file])
    narration.forget_old_texts()
    forget_unused_takes(project)
    if skipped := lengths.count(0):
        progress.note(f"The voice cannot say {wording.count(skipped, 'sentence')}, left out of the file.", warning=True)
    if check:
        _check(voice, script, progress)
        narration.update_state(checked=script.digest())
    return {
        "status": "finished",
        "out": out,
        "subtitles": subtitles,
        "run": voice.run.id,
        "voice": voice.name,
        "seconds": cues[-1].next_start / RATE,
        "chapters": [{"title": each.title, "start": each.start_s, "end": each.end_s} for each in chapters_of(cues)],
        "sentences": len(cues),
        "spoken": spoken,
        "doubtful": list(_doubtful(project, script, cues)),
    }


def _plan(narration: Narration, book: Book, voice: NamedVoice, delivery: Delivery) -> Script:
    lines = write_script(book, voice.run.language, saved_pronunciations(narration.project))
    if not lines:
        raise InputError(f"{narration.name} has no words to speak, only markup or code. Choose another file.")
    narration.update_state(written=None)
    narration.save_script(Script(lines, delivery, sound_of(voice, delivery)))
    corrections = {id: edit["written"] for id, edit in narration.edits().items() if "written" in edit}
    narration.save_edits({id: {"spoken": spoken_form(text, voice)} for id, text in corrections.items()})
    script = narration.script()
    assert script
    return script


def _speak_missing(voice: NamedVoice, script: Script, progress: Progress) -> tuple[list[int], int]:
    """Each line's length in samples, which is 0 if the voice refused it, and how many were spoken now."""
    model = cache(lambda: load(voice, progress))
    lengths, spoken = [], 0
    for line in progress.each("Speaking the sentences", script.lines):
        take = Take(voice.run.project, script.key(line))
        if not (length := len(take.samples())):
            loaded, synthesis = model(), replace(script.synthesis(line), progress=_WithinSentence(progress))
            try:
                take.save(utter(loaded, Utterance(line.spoken, 0), synthesis))
                length, spoken = len(take.samples()), spoken + 1
            except InputError as error:  # a quotation in another script must not cost the whole book
                take.save_verdict(f"{_LEFT_OUT}{error}")
        lengths.append(length)
    return lengths, spoken


class _WithinSentence(Progress):
    """Passes on a wish to stop, and keeps a model's own progress from replacing the book's."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def note(self, text: str, *, warning: bool = False) -> None:
        self._progress.note(text, warning=warning)

    def stop_requested(self) -> bool:
        return self._progress.stop_requested()


def _check(voice: NamedVoice, script: Script, progress: Progress) -> None:
    from voicekiln.narration.checking import check_takes

    try:
        check_takes(voice.run.project, script, voice.run.language, progress, free_device(voice.run))
    except InputError as error:
        progress.note(f"The file is written, but Whisper could not check it. {error}", warning=True)


def _doubtful(project: Project, script: Script, cues: list[Cue]) -> Iterator[dict[str, Any]]:
    for cue in cues:
        if reason := Take(project, script.key(cue.line)).verdict().get("doubt"):
            yield {"text": cue.line.written, "start": cue.start / RATE, "reason": reason}
