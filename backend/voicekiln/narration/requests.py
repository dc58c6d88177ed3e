"""The fronts' side: check a request, tell which book it is about, keep its text, and start the job."""

import base64
import os
import re
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.jobs.launch import submit
from voicekiln.jobs.liveness import named_lock
from voicekiln.narration.book import MOST_COVER_BYTES, Book, packed_cover
from voicekiln.narration.cast import Cast, Delivery, Role, cast_as_json, project_named, voice_for, voice_gone
from voicekiln.narration.chapters import Outline, outline_of
from voicekiln.narration.formats import read_book
from voicekiln.narration.gutenberg import body_span
from voicekiln.narration.output import AUDIO_SUFFIXES, CHAPTERS_SUFFIX, SUBTITLE_SUFFIXES, check_chapter_folder
from voicekiln.narration.records import Narration, list_narrations
from voicekiln.project.project import Project
from voicekiln.runs.in_use import keep_version, speed_in_use
from voicekiln.speaking.synthesize import check_target, synthesis_options
from voicekiln.speaking.voices import voice_in_use
from voicekiln.text.characters import tidy_text
from voicekiln.text.directions import NARRATOR, named_voices, voice_key

PAGE_SUFFIXES = (*AUDIO_SUFFIXES, CHAPTERS_SUFFIX, *SUBTITLE_SUFFIXES)
LONGEST_DETAIL = 300
THUMBNAIL_SIDE = 160
# Of the earlier text. In doubt it is another book, which costs only the corrections, since the two share their takes.
KEPT_BY_A_VERSION = 0.7
KEPT_IN_THE_SAME_FILE = 0.25


@dataclass(frozen=True)
class Changes:
    """What is not given stays as the book has it. A new book begins with the voice in use, at its speed."""

    speed: float | None = None
    variation: float | None = None
    options: Mapping[str, Any] | None = None
    revoice: bool = False  # begin again with the voices in use
    title: str | None = None  # these three are tags, and go back to the book's own if empty
    author: str | None = None
    narrator: str | None = None
    cover: Path | None = None
    dialogue: str | None = None  # the voice for quoted speech; empty for the narrator


@dataclass(frozen=True)
class Request:
    changes: Changes = Changes()
    chapters: str | None = None  # as `outline_of` takes them
    check: bool = False


def submit_file(
    project: Project, file: Path, out: Path, as_folder: bool, subtitles: Path | None, request: Request
) -> int:
    """For a file of the user's own, whose place helps to tell which book it is."""
    book, origin = read_book(file), fingerprint(str(file.resolve()))
    if subtitles and subtitles.exists() and subtitles.samefile(file) and subtitles.suffix.lower() in SUBTITLE_SUFFIXES:
        raise InputError(f"{file.name} is the text itself, which would be lost. Give the subtitles another name.")
    for target, suffixes in [(None if as_folder else out, AUDIO_SUFFIXES), (subtitles, SUBTITLE_SUFFIXES)]:
        if target:
            check_target(target, suffixes)
            _check_writable(target.parent, target.name)
    with named_lock("books", project.folder):
        narration = _narration_for(project, file.name, origin, book)
        if as_folder:
            _check_writable(out, "01.mp3")
            check_chapter_folder(narration, out)
        wanted = [
            CHAPTERS_SUFFIX if as_folder else out.suffix.lower(),
            *([subtitles.suffix.lower()] if subtitles else []),
        ]
        files: dict[str, Any] = {
            "out": f"{out}{os.sep * as_folder}",
            "subtitles": subtitles and str(subtitles),
            "others": [],
        }
        return _submit(narration, book, request, files, suffixes=wanted, file=file.name, origin=origin)


def submit_upload(project: Project, file: Path, suffixes: list[str], request: Request) -> Narration:
    """For the page, which offers the files for download."""
    book = read_book(file)
    with named_lock("books", project.folder):
        narration = _narration_for(project, file.name, None, book)
        _submit_in_project(narration, book, request, suffixes, file=file.name)
    return narration


def submit_update(narration: Narration, suffix: str = "", revoice: bool = False) -> None:
    """Finishes a book and brings its files up to date, with one more if `suffix` is given."""
    state = narration.state()
    suffixes = [suffix, *(state["suffixes"] if state["pending"] or not narration.files() else [])]
    request = Request(Changes(revoice=revoice), state["chapters"], state["check"])
    _submit_in_project(narration, narration.book(state["version"]), request, suffixes)


def _submit_in_project(narration: Narration, book: Book, request: Request, suffixes: list[str], **source: str) -> None:
    if not (wanted := {*filter(None, suffixes)}) <= {*PAGE_SUFFIXES}:
        raise InputError("Choose a format from the list.")
    wanted |= {file.suffix for file in narration.files()}
    if wanted <= {*SUBTITLE_SUFFIXES}:
        wanted.add(AUDIO_SUFFIXES[0])
    suffixes = [suffix for suffix in PAGE_SUFFIXES if suffix in wanted]
    out, *others = map(narration.file, suffixes)
    _check_writable(out.parent, out.name)
    files = {"out": str(out), "subtitles": None, "others": list(map(str, others))}
    _submit(narration, book, request, files, suffixes=suffixes, **source)


def _submit(narration: Narration, book: Book, request: Request, files: dict[str, Any], **recorded: Any) -> int:
    state, changes = narration.state(), request.changes
    details = state.get("details", {}) | _details(changes)
    if has_own_cover := bool(changes.cover or state.get("own_cover")):
        book = replace(book, cover=_read_cover(changes.cover) if changes.cover else _earlier_cover(narration, book))
    outline = outline_of(book, request.chapters)
    cast = _cast(narration, outline, details.get("dialogue", NARRATOR), changes)
    thumbnail = book.cover and packed_cover(base64.b64decode(book.cover), book.title, THUMBNAIL_SIDE)
    shown = {"title": details.get("title") or outline.title, "author": details.get("author") or book.author}
    del outline  # before the text is copied for saving
    job: dict[str, Any] = {"version": narration.save_book(book), "cast": cast_as_json(cast), "details": details}
    job |= {"chapters": request.chapters, "check": request.check}
    narration.update_state(
        started_at=time.time(), pending=True, own_cover=has_own_cover, thumbnail=thumbnail, **shown, **job, **recorded
    )
    if voice_for(narration.project, NARRATOR, cast[NARRATOR]):
        keep_version(narration.folder, cast[NARRATOR].delivery.voice, narration.name)
    return submit(narration.project, "narrate", name=narration.name, **job, **files)


def _details(changes: Changes) -> dict[str, str]:
    given = {name: getattr(changes, name) for name in ("title", "author", "narrator", "dialogue")}
    for name, value in given.items():
        if value is not None and (not isinstance(value, str) or len(value) > LONGEST_DETAIL):
            raise InputError(f"The {name} is a text of {LONGEST_DETAIL} characters at most.")
    details = {name: tidy_text(value) or "" for name, value in given.items() if value is not None}
    return details | ({"dialogue": voice_key(details["dialogue"])} if "dialogue" in details else {})


def _read_cover(file: Path) -> str:
    if not file.is_file():
        raise InputError(f"There is no file {file} for the cover. Check the path.")
    if file.stat().st_size > MOST_COVER_BYTES:
        raise InputError(f"The cover {file.name} is over {wording.size(MOST_COVER_BYTES)}. Save it smaller.")
    return packed_cover(file.read_bytes(), file.name)


def _earlier_cover(narration: Narration, book: Book) -> str:
    with suppress(InputError):
        return narration.book(narration.state()["version"]).cover
    return book.cover


def _cast(narration: Narration, outline: Outline, dialogue: str, changes: Changes) -> Cast:
    lines = (line for chapter in outline.chapters for block in chapter.blocks for line in block.lines)
    named = {dialogue, *(name for line in lines if "[" in line for name in named_voices(line))}
    names = {NARRATOR} | named - {voice_key(narration.project.name)}
    before = {} if changes.revoice else narration.cast()
    cast = {name: _role(narration, name, before.get(name), changes) for name in sorted(names)}
    if gone := [name for name, role in cast.items() if not voice_for(narration.project, name, role)]:
        state = narration.state()
        is_same = cast == before and dialogue == state["details"].get("dialogue", NARRATOR)
        if not is_same or outline_of(narration.book(state["version"]), state["chapters"]) != outline:
            raise voice_gone(narration.name, gone)
    return cast


def _role(narration: Narration, name: str, kept: Role | None, changes: Changes) -> Role:
    """The recipe's options are the narrator's alone."""
    if kept:
        voice, before = voice_for(narration.project, name, kept), kept.delivery
    else:
        voice = voice_in_use(project := project_named(narration.project, name))
        before = Delivery(voice.source, speed_in_use(project))
    speed = before.speed if changes.speed is None else changes.speed
    variation = before.variation if changes.variation is None else changes.variation
    options = {**before.options, **((changes.options or {}) if name == NARRATOR else {})}
    if voice:
        checked = synthesis_options(voice, None, options, speed, variation).options
        return Role.of(voice, Delivery(before.voice, float(speed), float(variation), dict(checked)))
    if kept and Delivery(before.voice, speed, variation, options) == before:
        return kept
    raise voice_gone(narration.name, [name])


def _check_writable(folder: Path, name: str) -> None:
    """Now, since the file is written hours later."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            Path(scratch, name).touch()
    except OSError as error:
        raise InputError(f"Cannot write {folder / name} ({error.strerror}). Choose another place.") from error


def _narration_for(project: Project, file_name: str, origin: str | None, book: Book) -> Narration:
    """The one that this is a new version of, or else a new one. `origin` stands for a path, which an upload lacks."""
    narrations, versions = list_narrations(project), []
    for narration in narrations:
        if (state := narration.state()).get("file") == file_name:
            same_file = origin is not None and origin == state.get("origin")
            with suppress(InputError):  # without its text, nothing shows that it is this book
                earlier = _sentences(narration.book(state["version"]))
                shared = earlier.keys() & _sentences(book).keys()
                kept = sum(earlier[each] for each in shared) / max(1, sum(earlier.values()))
                if kept >= (KEPT_IN_THE_SAME_FILE if same_file else KEPT_BY_A_VERSION):
                    versions.append((kept, len(shared), same_file, narration))
    if versions:
        return max(versions, key=lambda version: version[:3])[3]
    taken, path = {narration.name for narration in narrations}, Path(file_name)
    names = (f"{path.stem} ({number}){path.suffix}" if number > 1 else file_name for number in count(1))
    return Narration(project, next(name for name in names if name not in taken))


def _sentences(book: Book) -> dict[int, int]:
    """Their lengths, by their hashes. Gutenberg's licence, which is longer than some of its books, does not count."""
    texts = (part.text[slice(*body_span(part.text))] for part in book.parts if not part.matter)
    pieces = (piece[0] for text in texts for piece in re.finditer(r"(?:[^.!?。।\n]++|\n(?!\n))++", text))
    return {hash(words): len(words) for piece in pieces if (words := " ".join(re.findall(r"\w+", piece)))}
