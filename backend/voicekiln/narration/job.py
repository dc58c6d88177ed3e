"""The worker's side: speak the sentences that have no take yet, then write the files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.audio.encoder import RATE
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.memory import release_memory
from voicekiln.narration.book import Book
from voicekiln.narration.chapters import Outline, outline_of
from voicekiln.narration.editing import as_said
from voicekiln.narration.output import SUBTITLE_SUFFIXES, Cue, chapters_of, lay_out, write_sound, write_subtitles
from voicekiln.narration.records import Delivery, Narration, Script, forget_unused_takes, voice_gone, voice_with_sound
from voicekiln.narration.script import write_script
from voicekiln.narration.takes import Take, doubt_about
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.references import CheckpointRef
from voicekiln.speaking.device import free_device
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import Utterance, load, utter
from voicekiln.speaking.text import left_out_warning, untrained_script_warning
from voicekiln.speaking.voices import NamedVoice, label_of, voice_in_use
from voicekiln.text.languages import family_of
from voicekiln.text.scripts import unreadable

_LEFT_OUT = "Left out. "


def narrate_job(
    project: Project,
    progress: Progress,
    name: str,
    version: str,
    chapters: str | None,
    delivery: dict[str, Any],
    sound: str,
    out: str,
    subtitles: str | None,
    others: list[str],
    check: bool,
) -> dict[str, Any]:
    """`others` are the book's other files, to be brought up to date too. Takes that are all there need no voice."""
    narration, voice = Narration(project, name), voice_with_sound(project, Delivery(**delivery), sound)
    progress.update("Dividing the text into sentences")
    book = narration.book(version)
    outline = outline_of(book, chapters)
    for fault in book.warnings:
        progress.note(fault, warning=True)
    if voice:
        _plan(narration, outline, voice, Delivery(**delivery), sound, progress)
    if not (script := narration.script()) or script.sound != sound:
        raise voice_gone(name)
    if Path(out).parent != narration.export_folder:  # the page shows each book's voice
        _note_other_voice(narration, script.delivery, progress)
    lengths, spoken = _speak_missing(narration, voice, script, progress)
    release_memory()
    cues = lay_out(script, lengths)
    if not any(lengths):
        raise InputError(next(_doubtful(project, script, cues))["reason"].removeprefix(_LEFT_OUT))
    _write(
        narration,
        replace(book, title=outline.title),
        script,
        cues,
        [Path(file) for file in (out, subtitles, *others) if file],
        progress,
    )
    narration.forget_old_texts()
    forget_unused_takes(project)
    if warning := left_out_warning([word for line in script.lines for word in line.left_out]):
        progress.note(warning, warning=True)
    if skipped := sum(bool(cue.line.spoken) and cue.end == cue.start for cue in cues):
        progress.note(f"The voice cannot say {wording.count(skipped, 'sentence')}, left out of the file.", warning=True)
    if check and voice:
        _check(voice, script, progress)
        narration.update_state(checked=script.digest())
    return {
        "status": "finished",
        "book": name,
        "out": out,
        "subtitles": subtitles,
        "run": CheckpointRef.parse(script.delivery.voice).run_id,
        "voice": voice.name if voice else script.delivery.voice,
        "seconds": cues[-1].next_start / RATE,
        "chapters": [{"title": each.title, "start": each.start_s, "end": each.end_s} for each in chapters_of(cues)],
        "left_out": [chapter.listed() for chapter in outline.chapters if not chapter.included],
        "sentences": len(cues),
        "spoken": spoken,
        "doubtful": list(_doubtful(project, script, cues)),
    }


def _plan(
    narration: Narration, outline: Outline, voice: NamedVoice, delivery: Delivery, sound: str, progress: Progress
) -> None:
    pronunciations = saved_pronunciations(narration.project)
    lines, unticked = write_script(outline.chapters, voice.run.language, pronunciations, voice.recipe.reads_any_script)
    if not lines:
        raise InputError(f"{narration.name} has no words to speak, only markup or code. Choose another file.")
    if not any(line.spoken for line in lines):
        raise unreadable(" ".join(line.written for line in lines[:100]), family_of(voice.run.language))
    if warning := untrained_script_warning("".join({c for line in lines for c in line.spoken}), voice):
        progress.note(warning, warning=True)
    narration.save_script(Script(lines, delivery, sound), unticked)
    edits = narration.edits()
    edited = [(line, edits[line.id].get("written", line.written)) for line in lines if line.id in edits]
    narration.save_edits({line.id: as_said(line, written, voice, pronunciations) for line, written in edited})
    left_out = [chapter.title for chapter in outline.chapters if not chapter.included]
    narration.update_state(pronunciations=fingerprint(pronunciations), left_out=left_out)


def _note_other_voice(narration: Narration, delivery: Delivery, progress: Progress) -> None:
    with suppress(InputError):
        if (in_use := voice_in_use(narration.project, verify=False).source) != delivery.voice:
            progress.note(
                f"{narration.name} keeps the version that began it ({label_of(delivery.voice)}). To have all of it "
                f"read by the voice in use ({label_of(in_use)}), add --revoice.",
                warning=True,
            )


def _write(
    narration: Narration, book: Book, script: Script, cues: list[Cue], files: list[Path], progress: Progress
) -> None:
    digest = script.digest()
    for file in files:
        if narration.is_current(file, digest):
            continue
        if file.suffix.lower() in SUBTITLE_SUFFIXES:
            write_subtitles(cues, file)
        else:
            write_sound(narration.project, book, script, cues, file, progress)
        narration.record_file(file, digest)
    narration.record_finished(digest, cues[-1].next_start / RATE)


def _speak_missing(
    narration: Narration, voice: NamedVoice | None, script: Script, progress: Progress
) -> tuple[list[int], int]:
    """Each line's length in samples, which is 0 if it is left out, and how many were spoken now."""
    model = cache(lambda: voice and load(voice, progress))
    lengths, spoken = [], 0
    for line in progress.each("Speaking the sentences", script.lines):
        take = Take(narration.project, script.key(line))
        if not (length := len(take.samples())) and line.spoken and (loaded := model()):
            synthesis = replace(script.synthesis(line), progress=_WithinSentence(progress))
            try:
                take.save(utter(loaded, Utterance(line.spoken, 0), synthesis))
                length, spoken = len(take.samples()), spoken + 1
            except InputError as error:  # one such sentence must not cost the whole book
                take.save_verdict(f"{_LEFT_OUT}{error}")
        elif line.spoken and not length and (take.path.exists() or not take.verdict()):  # or the voice had refused it
            raise voice_gone(narration.name)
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
        if reason := doubt_about(project, script, cue.line):
            yield {"text": cue.line.written, "start": cue.start / RATE, "reason": reason}
