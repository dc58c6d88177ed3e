"""The worker's side: speak the sentences that have no take yet, then write the files."""

import os
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.audio.encoder import RATE, Tags
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.memory import release_memory
from voicekiln.narration.cast import Cast, cast_from_json, reader_of, voice_gone, voices_of
from voicekiln.narration.chapters import Outline, outline_of
from voicekiln.narration.output import (
    SUBTITLE_SUFFIXES,
    forget_old_segments,
    tags_digest,
    tags_for,
    write_chapters,
    write_sound,
)
from voicekiln.narration.records import Narration, forget_unused_takes
from voicekiln.narration.script import Line, Script, lines_of
from voicekiln.narration.takes import Take, as_said, check_takes, doubt_about
from voicekiln.narration.timeline import Timeline, write_subtitles
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.records import CheckpointRef
from voicekiln.speaking.device import free_device
from voicekiln.speaking.loaded import LoadedVoices
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.synthesize import utter
from voicekiln.speaking.text import left_out_warning, untrained_script_warning
from voicekiln.speaking.voices import NamedVoice, label_of, voice_in_use
from voicekiln.text.directions import NARRATOR, Directions, voice_key
from voicekiln.text.languages import family_of
from voicekiln.text.scripts import unreadable

_LEFT_OUT = "Left out. "


def narrate_job(
    project: Project,
    progress: Progress,
    name: str,
    version: str,
    chapters: str | None,
    cast: dict[str, Any],
    details: dict[str, str],
    check: bool,
    out: str,
    subtitles: str | None,
    others: list[str],
) -> dict[str, Any]:
    """`others` are the book's other files, to be brought up to date too. Takes that are all there need no voice."""
    narration, roles = Narration(project, name), cast_from_json(cast)
    voices, narrator = voices_of(project, roles), roles[NARRATOR].delivery.voice
    progress.update("Dividing the text into sentences")
    tags, left_out = _prepare(narration, version, chapters, details, roles, voices, progress)
    release_memory()
    if not (script := narration.script()) or script.cast != roles:
        raise voice_gone(name, roles.keys() - voices.keys())
    if Path(out).parent != narration.export_folder:  # the page shows each book's voice
        _note_other_voice(narration, narrator, progress)
    lengths, spoken = _speak_missing(narration, voices, script, progress)
    release_memory()
    timeline = Timeline(project, script, lengths)
    if not any(lengths):
        raise InputError(next(_doubtful(timeline, {}))["reason"].removeprefix(_LEFT_OUT))
    files = _write(narration, script, timeline, tags, list(filter(None, [out, subtitles, *others])), progress)
    misfits = {cue.line.id + cue.take.key: misfit for cue in timeline if (misfit := cue.misfit())}
    narration.record_finished(script.digest(), timeline.length / RATE, misfits)
    narration.forget_old_texts()
    forget_old_segments(narration, timeline)
    forget_unused_takes(project)
    _note_faults(script, lengths, len(misfits), progress)
    if check:
        _check(project, voices, script, progress)
        narration.update_state(checked=script.digest())
    return {
        "status": "finished",
        "book": name,
        "title": tags.texts["title"],
        "out": str(Path(out)),
        "files": list(map(str, files)),
        "subtitles": subtitles,
        "run": CheckpointRef.parse(narrator).run_id,
        "voice": voices[NARRATOR].name if NARRATOR in voices else narrator,
        "seconds": timeline.length / RATE,
        "chapters": [{"title": each.title, "start": each.start_s, "end": each.end_s} for each in timeline.chapters],
        "left_out": left_out,
        "sentences": len(script),
        "spoken": spoken,
        "doubtful": list(_doubtful(timeline, misfits)),
    }


def _prepare(
    narration: Narration,
    version: str,
    chapters: str | None,
    details: dict[str, str],
    cast: Cast,
    voices: dict[str, NamedVoice],
    progress: Progress,
) -> tuple[Tags, list[dict[str, Any]]]:
    """All that needs the book's text in memory. Returns its tags, and the chapters that are left out."""
    book, own_name = narration.book(version), narration.project.name
    outline = outline_of(book, chapters)
    for fault in book.warnings:
        progress.note(fault, warning=True)
    if len(voices) == len(cast):
        _plan(narration, outline, cast, voices, Directions(details.get("dialogue"), voice_key(own_name)), progress)
    title, author = details.get("title") or outline.title, details.get("author") or book.author
    tags = tags_for(title, author or own_name, details.get("narrator") or own_name, book.cover)
    if narration.state().get("tags") != tags_digest(tags):
        narration.update_state(tags=tags_digest(tags), outputs={})
    return tags, [chapter.listed() for chapter in outline.chapters if not chapter.included]


def _plan(
    narration: Narration,
    outline: Outline,
    cast: Cast,
    voices: dict[str, NamedVoice],
    directions: Directions,
    progress: Progress,
) -> None:
    pronunciations = fingerprint(saved_pronunciations(narration.project))
    readers = {name: reader_of(voice, narration.project) for name, voice in voices.items()}
    edits, said_anew, unread = narration.edits(), {}, ""
    letters: dict[str, set[str]] = {name: set() for name in voices}

    def checked_lines() -> Iterator[tuple[Line, bool]]:
        """It raises before the last script is replaced."""
        nonlocal unread
        chapters = progress.each("Dividing the text into sentences", outline.chapters)
        for line, included in lines_of(chapters, readers, directions):
            if included:
                letters[line.voice].update(line.spoken)
                unread = unread or line.written
            if line.id in edits:
                said_anew[line.id] = as_said(line, edits[line.id].get("written", line.written), readers[line.voice])
            yield line, included
        if not unread:
            raise InputError(f"{narration.name} has no words to speak, only markup or code. Choose another file.")
        if not any(letters.values()):
            raise unreadable(unread, family_of(readers[NARRATOR].language))

    narration.save_script(checked_lines(), cast)
    narration.save_edits(said_anew)
    for name, voice in voices.items():
        if warning := untrained_script_warning("".join(letters[name]), voice):
            progress.note(warning, warning=True)
    left_out = [chapter.title for chapter in outline.chapters if not chapter.included]
    narration.update_state(pronunciations=pronunciations, left_out=left_out)


def _note_other_voice(narration: Narration, version: str, progress: Progress) -> None:
    with suppress(InputError):
        if (in_use := voice_in_use(narration.project, verify=False).source) != version:
            progress.note(
                f"{narration.name} keeps the version that began it ({label_of(version)}). To have all of it "
                f"read by the voice in use ({label_of(in_use)}), add --revoice.",
                warning=True,
            )


def _speak_missing(
    narration: Narration, voices: dict[str, NamedVoice], script: Script, progress: Progress
) -> tuple[Sequence[int], int]:
    """Each line's length in samples, which is 0 if it is left out, and how many were spoken now."""
    loaded, quiet = LoadedVoices(len(voices), accelerated=True), _WithinSentence(progress)
    lengths, spoken, whole_at = array("q"), 0, narration.state().get("finished_at", 0)
    speaker = model = None
    for line in progress.each("Speaking the sentences", script):
        take = Take(narration.project, script.key(line))
        if not (length := take.length(whole_at)) and line.spoken and line.voice in voices:
            if model is None or speaker != line.voice:
                speaker, model = line.voice, loaded.get(voices[line.voice], progress)
            synthesis = replace(script.synthesis(line), progress=quiet)
            try:
                length = take.record(line.spoken, partial(utter, model, synthesis=synthesis), synthesis.speed)
                spoken += 1
            except InputError as error:  # one such sentence must not cost the whole book
                take.save_verdict(f"{_LEFT_OUT}{error}")
        elif line.spoken and not length and (take.path.exists() or not take.verdict()):  # or the voice had refused it
            raise voice_gone(narration.name, [line.voice])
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


def _write(
    narration: Narration, script: Script, timeline: Timeline, tags: Tags, targets: list[str], progress: Progress
) -> list[Path]:
    """A target that ends in a separator is a folder."""
    digest, files = script.digest(), []
    for target in targets:
        if target.endswith(os.sep):
            files += write_chapters(narration, timeline, tags, Path(target), progress)
            continue
        files.append(file := Path(target))
        if narration.is_current(file, digest):
            continue
        if file.suffix.lower() in SUBTITLE_SUFFIXES:
            write_subtitles(timeline, file)
        else:
            write_sound(narration, timeline, tags, file, progress)
        narration.record_file(file, digest)
    return files


def _note_faults(script: Script, lengths: Sequence[int], misfits: int, progress: Progress) -> None:
    if warning := left_out_warning([word for line in script for word in line.left_out]):
        progress.note(warning, warning=True)
    if skipped := sum(bool(line.spoken) and not length for line, length in zip(script, lengths, strict=True)):
        progress.note(f"The voice cannot say {wording.count(skipped, 'sentence')}, left out of the file.", warning=True)
    if misfits:
        progress.note(f"{wording.count(misfits, 'sentence')} did not fit the subtitles' times.", warning=True)


def _check(project: Project, voices: dict[str, NamedVoice], script: Script, progress: Progress) -> None:
    try:
        for language, voice in {voice.run.language: voice for voice in voices.values()}.items():
            names = [name for name, each in voices.items() if each.run.language == language]
            check_takes(project, script, names, language, progress, free_device(voice.run))
    except InputError as error:
        progress.note(f"The file is written, but Whisper could not check it. {error}", warning=True)


def _doubtful(timeline: Timeline, misfits: dict[str, str]) -> Iterator[dict[str, Any]]:
    for cue in timeline:
        if reason := doubt_about(cue.take, cue.line, misfits):
            yield {"text": cue.line.written, "start": cue.start / RATE, "reason": reason}
