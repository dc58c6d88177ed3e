"""The fronts' side: check a request, keep its text, and start the job."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.jobs.launch import submit
from voicekiln.jobs.liveness import named_lock
from voicekiln.narration.book import Book
from voicekiln.narration.chapters import Outline, outline_of
from voicekiln.narration.editions import narration_for
from voicekiln.narration.output import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES
from voicekiln.narration.reading import read_book
from voicekiln.narration.records import Delivery, Narration, sound_of, voice_gone
from voicekiln.project.project import Project
from voicekiln.runs.in_use import keep_version, speed_in_use
from voicekiln.speaking.synthesize import check_target, synthesis_options
from voicekiln.speaking.voices import voice_in_use


@dataclass(frozen=True)
class Changes:
    """What is not given stays as the book has it. A new book begins with the voice in use, at its speed."""

    speed: float | None = None
    variation: float | None = None
    options: Mapping[str, Any] | None = None
    revoice: bool = False  # begin again as a new book would


def submit_file(
    project: Project,
    file: Path,
    out: Path,
    subtitles: Path | None,
    check: bool,
    changes: Changes,
    chapters: str | None = None,
) -> int:
    """For a file of the user's own, whose place helps to tell which book it is."""
    book, origin = read_book(file), fingerprint(str(file.resolve()))
    with named_lock("books", project.folder):
        narration = narration_for(project, file.name, origin, book)
        return _submit(narration, book, chapters, changes, out, subtitles, [], check, file=file.name, origin=origin)


def submit_upload(
    project: Project, file: Path, suffixes: list[str], check: bool, chapters: str | None = None
) -> Narration:
    """For the page, which offers the files for download."""
    book = read_book(file)
    with named_lock("books", project.folder):
        narration = narration_for(project, file.name, None, book)
        _submit_in_project(narration, book, chapters, suffixes, check, Changes(), file=file.name)
    return narration


def submit_update(narration: Narration, suffix: str = "", revoice: bool = False) -> None:
    """Finishes a book and brings its files up to date, with one more if `suffix` is given."""
    state = narration.state()
    suffixes = [suffix, *(state["suffixes"] if state["pending"] or not narration.files() else [])]
    book = narration.book(state["version"])
    _submit_in_project(narration, book, state["chapters"], suffixes, state["check"], Changes(revoice=revoice))


def _submit_in_project(
    narration: Narration,
    book: Book,
    chapters: str | None,
    suffixes: list[str],
    check: bool,
    changes: Changes,
    **source: str,
) -> None:
    if not (wanted := {*filter(None, suffixes)}) <= {*AUDIO_SUFFIXES, *SUBTITLE_SUFFIXES}:
        raise InputError("Choose a format from the list.")
    wanted |= {file.suffix for file in narration.files()}
    audio = [suffix for suffix in AUDIO_SUFFIXES if suffix in wanted] or [AUDIO_SUFFIXES[0]]
    out, *others = map(narration.file, [*audio, *(suffix for suffix in SUBTITLE_SUFFIXES if suffix in wanted)])
    _submit(narration, book, chapters, changes, out, None, others, check, **source)


def _submit(
    narration: Narration,
    book: Book,
    chapters: str | None,
    changes: Changes,
    out: Path,
    subtitles: Path | None,
    others: list[Path],
    check: bool,
    **source: str,
) -> int:
    chosen = outline_of(book, chapters)
    delivery, sound = _delivery(narration, chosen, changes)
    for target, suffixes in [(out, AUDIO_SUFFIXES), (subtitles, SUBTITLE_SUFFIXES)]:
        if target:
            check_target(target, suffixes)
            _check_writable(target)
    request: dict[str, Any] = {
        "version": narration.save_book(book),
        "delivery": asdict(delivery),
        "sound": sound,
        "check": check,
    }
    request["chapters"] = chapters
    wanted = [file.suffix.lower() for file in (out, subtitles, *others) if file]
    narration.update_state(started_at=time.time(), pending=True, suffixes=wanted, **request, **source)
    if narration.voice():
        keep_version(narration.folder, delivery.voice, narration.name)
    files = {"out": str(out), "subtitles": subtitles and str(subtitles), "others": list(map(str, others))}
    return submit(narration.project, "narrate", name=narration.name, **request, **files)


def _delivery(narration: Narration, chosen: Outline, changes: Changes) -> tuple[Delivery, str]:
    """With its sound."""
    if changes.revoice or not (state := narration.state()):
        voice = voice_in_use(narration.project)
        before = Delivery(voice.source, speed_in_use(narration.project))
    elif own := narration.voice():
        voice, before = own, Delivery(**state["delivery"])
    else:
        before = Delivery(**state["delivery"])
        same = changes.speed in (None, before.speed) and changes.variation in (None, before.variation)
        same &= before.options == {**before.options, **(changes.options or {})}
        if not same or outline_of(narration.book(state["version"]), state["chapters"]) != chosen:
            raise voice_gone(narration.name)
        return before, state["sound"]
    speed = before.speed if changes.speed is None else changes.speed
    variation = before.variation if changes.variation is None else changes.variation
    options = synthesis_options(voice, None, {**before.options, **(changes.options or {})}, speed, variation).options
    delivery = Delivery(before.voice, float(speed), float(variation), dict(options))
    return delivery, sound_of(voice, delivery)


def _check_writable(target: Path) -> None:
    """Now, since the file is written hours later."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            Path(folder, target.name).touch()
    except OSError as error:
        raise InputError(f"Cannot write {target} ({error.strerror}). Choose another place.") from error
