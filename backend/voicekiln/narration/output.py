"""The takes in a row: one audio file with chapters, and its subtitles."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from voicekiln.audio.encoder import FORMATS, RATE, Chapter, Encoder
from voicekiln.errors import InputError
from voicekiln.files import remove, replacing
from voicekiln.narration.book import Book
from voicekiln.narration.records import FOLDER, Script
from voicekiln.narration.script import Line
from voicekiln.narration.takes import Take
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.text.passages import caption

AUDIO_SUFFIXES = (".m4b", ".mp3", ".wav", ".flac")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
LONGEST_WAV_S = (2**32 - 1000) / 2 / RATE


@dataclass(frozen=True, slots=True)
class Cue:
    """A line's place in the file, in samples."""

    line: Line
    start: int
    end: int
    next_start: int


def lay_out(script: Script, lengths: Sequence[int]) -> list[Cue]:
    cues, start = [], 0
    for line, length in zip(script.lines, lengths, strict=True):
        pause = max(1, round(line.pause_s * RATE / script.delivery.speed))
        cues.append(Cue(line, start, start + length, start := start + length + pause))
    return cues


def chapters_of(cues: Sequence[Cue]) -> list[Chapter]:
    starts = [(cue.line.chapter, cue.start / RATE) for cue in cues if cue.line.chapter]
    ends = [start for _, start in starts[1:]] + [cues[-1].next_start / RATE]
    return [Chapter(title, start, end) for (title, start), end in zip(starts, ends, strict=True)]


def write_sound(
    project: Project, book: Book, script: Script, cues: Sequence[Cue], out: Path, progress: Progress
) -> None:
    kind = out.suffix.lower()[1:]
    if kind == "wav" and cues[-1].next_start / RATE > LONGEST_WAV_S:
        raise InputError("A .wav file holds 24 hours at most. Choose .m4b, .mp3 or .flac: nothing is spoken again.")
    tags = {"title": book.title, "album": book.title, "artist": book.author or project.name, "genre": "Audiobook"}
    draft = project.path(f"{FOLDER}/draft")  # here, so that a kill leaves no large file in the user's folder
    try:
        with closing(Encoder(str(draft), FORMATS[kind], tags, chapters_of(cues))) as encoder:
            for cue in progress.each(f"Writing {out.name}", cues):
                samples = Take(project, script.key(cue.line)).samples()[: cue.end - cue.start]
                encoder.write(np.pad(samples, (0, cue.next_start - cue.start - len(samples))))
        with replacing(out) as partial:
            shutil.move(draft, partial)
    finally:
        remove(draft)


def write_subtitles(cues: Sequence[Cue], out: Path) -> None:
    with replacing(out) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(_subtitles([cue for cue in cues if cue.end > cue.start], out.suffix.lower() == ".vtt"))


def _subtitles(cues: Sequence[Cue], vtt: bool) -> Iterator[str]:
    yield "WEBVTT\n\n" * vtt
    for number, cue in enumerate(cues, 1):
        times = " --> ".join(_timestamp(sample, "." if vtt else ",") for sample in (cue.start, cue.end))
        words = caption(cue.line.written, cue.line.left_out)
        yield f"{number}\n{times}\n{escape(words, quote=False) if vtt else _srt_text(words)}\n\n"


def _srt_text(words: str) -> str:
    """SRT has no escapes, so what players would take for a timing line, a tag or a style gets look-alike marks."""
    words = re.sub(r"<([^<>]*)>", r"‹\1›", re.sub(r"-+ ?>", "→", words))
    return re.sub(r"\{([^{}]*)\}", r"(\1)", words)


def _timestamp(sample: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(round(sample * 1000 / RATE), 1000)
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{decimal_mark}{milliseconds:03d}"
