"""The takes in a row: where each sentence and chapter lies, and the subtitles that show it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from voicekiln.audio.encoder import RATE, Chapter
from voicekiln.errors import InputError
from voicekiln.files import remove, replacing
from voicekiln.narration.script import Line, Script
from voicekiln.narration.takes import Take
from voicekiln.project.project import Project
from voicekiln.text.passages import caption

NOTICED_S = 0.25  # by which speech misses a subtitle's time
_SILENCE = np.zeros(10 * RATE, np.float32)


@dataclass(frozen=True, slots=True)
class Cue:
    """A line's place in the file, in samples."""

    place: int
    line: Line
    take: Take
    start: int
    end: int
    next_start: int

    @property
    def lead(self) -> int:
        """The silence that opens the file. Any other is the pause of the cue before."""
        return 0 if self.place else self.start

    def sound(self) -> Iterator[np.ndarray]:
        """With its silences."""
        yield from _silence(self.lead)
        if self.end > self.start:
            if len(samples := self.take.samples()) != self.end - self.start:
                remove(self.take.path)
                raise InputError("The sound of a sentence was damaged. Narrate the book again: only that is spoken.")
            yield samples
        yield from _silence(self.next_start - self.end)

    def misfit(self) -> str | None:
        """How it misses the time of its subtitle, if it does."""
        late_s = 0 if self.line.start_s is None else self.start / RATE - self.line.start_s
        over_s = 0 if self.line.end_s is None else self.end / RATE - self.line.end_s
        if late_s > NOTICED_S:
            return f"It begins {late_s:.1f} s late, since the one before does not fit its time."
        if over_s > NOTICED_S:
            return f"It does not fit its time, and runs {over_s:.1f} s over. Shorten it, or choose a higher speed."
        return None


class Timeline:
    def __init__(self, project: Project, script: Script, lengths: Sequence[int]) -> None:
        self._project, self._script, self._lengths = project, script, lengths
        self._starts = np.zeros(len(script) + 1, np.int64)
        position, end_s, titles = 0, 0.0, {}
        for place, (line, length) in enumerate(zip(script, lengths, strict=True)):
            self._starts[place] = position = max(position, round((line.start_s or 0) * RATE))
            if line.chapter:
                titles[position if place else 0] = line.chapter
            position += length + max(1, round((line.pause_s / script.speed + line.hold_s) * RATE))
            end_s = max(end_s, line.end_s or 0)
        self._starts[-1] = self.length = max(position, round(end_s * RATE))
        ends = [*titles, self.length][1:]
        self.chapters = [
            Chapter(title, start / RATE, end / RATE) for (start, title), end in zip(titles.items(), ends, strict=True)
        ]

    def __len__(self) -> int:
        return len(self._script)

    def __iter__(self) -> Iterator[Cue]:
        for place, line in enumerate(self._script):
            start, next_start = map(int, self._starts[place : place + 2])
            take = Take(self._project, self._script.key(line))
            yield Cue(place, line, take, start, start + self._lengths[place], next_start)


def write_subtitles(cues: Iterable[Cue], out: Path) -> None:
    vtt = out.suffix.lower() == ".vtt"
    with replacing(out) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.write("WEBVTT\n\n" * vtt)
        for number, cue in enumerate((cue for cue in cues if cue.end > cue.start), 1):
            times = " --> ".join(_timestamp(sample, "." if vtt else ",") for sample in (cue.start, cue.end))
            words = caption(cue.line.written, cue.line.left_out)
            file.write(f"{number}\n{times}\n{escape(words, quote=False) if vtt else _srt_text(words)}\n\n")


def _silence(length: int) -> Iterator[np.ndarray]:
    return (_SILENCE[: length - start] for start in range(0, length, len(_SILENCE)))


def _srt_text(words: str) -> str:
    """SRT has no escapes, so what players would take for a timing line, a tag or a style gets look-alike marks."""
    words = re.sub(r"<([^<>]*)>", r"‹\1›", re.sub(r"-+ ?>", "→", words))
    return re.sub(r"\{([^{}]*)\}", r"(\1)", words)


def _timestamp(sample: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(round(sample * 1000 / RATE), 1000)
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{decimal_mark}{milliseconds:03d}"
