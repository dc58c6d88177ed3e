"""A book as the sentences to speak. They are read from their file one by one, so that length costs no memory."""

import hashlib
import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.files import fingerprint, replacing
from voicekiln.narration.cast import Cast, cast_as_json, cast_from_json
from voicekiln.narration.chapters import Chapter
from voicekiln.speaking.synthesize import SPEEDS
from voicekiln.text.directions import NARRATOR, Directions
from voicekiln.text.markup import Block
from voicekiln.text.passages import Passage, Reader, passages_of

CHAPTER_PAUSE_S = 2.0
TITLE_LINES = 3  # a chapter's heading may have a number, a title and a subtitle
BLOCKS_AT_A_TIME = 200
RETAKE_SPEEDS = (1.0, 0.97, 1.03, 0.985, 1.015)  # or a voice without randomness would say the same again

Edits = Mapping[str, Mapping[str, Any]]  # by a line's id, new values for its fields


@dataclass(frozen=True, slots=True)
class Line:
    id: str  # from its words and not its place, so that a correction outlives edits elsewhere in the file
    written: str
    spoken: str  # empty if all of it is left out
    pause_s: float  # after it, at speed 1
    chapter: str | None = None  # the title of the chapter that it begins
    take: int = 0
    left_out: Sequence[str] = ()  # the words that the voice cannot read
    voice: str = NARRATOR
    hold_s: float = 0  # more silence after it, at any speed
    start_s: float | None = None  # where in the file it is to begin, as the first of a subtitle is
    end_s: float | None = None  # by when it should have ended


@dataclass(frozen=True)
class Script:
    """Its file has a line of JSON that describes it, and then one for each `Line`."""

    path: Path
    id: str
    length: int
    cast: Cast
    edits: Edits

    @classmethod
    def load(cls, path: Path, edits: Edits) -> "Script | None":
        try:
            with path.open("rb") as file:
                head = json.loads(file.readline())
        except (FileNotFoundError, ValueError):  # the next narration of the book writes it again
            return None
        return cls(path, head["id"], head["length"], cast_from_json(head["cast"]), edits)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Line]:
        """With the user's edits. A correction of a heading is one of its chapter's title too."""
        with self.path.open("rb") as file:
            lines = (Line(*json.loads(row)) for row in islice(file, 1, None))
            ahead = list(islice(lines, TITLE_LINES))
            while ahead:
                yield edited(_retitled(ahead, self.edits) if ahead[0].chapter else ahead[0], self.edits)
                ahead = [*ahead[1:], *islice(lines, 1)]

    @property
    def speed(self) -> float:
        return self.cast[NARRATOR].delivery.speed

    def key(self, line: Line) -> str:
        return take_key(self.cast, line)

    def synthesis(self, line: Line) -> SynthesisOptions:
        delivery = self.cast[line.voice].delivery
        speed = delivery.speed * RETAKE_SPEEDS[line.take % len(RETAKE_SPEEDS)]
        return SynthesisOptions(min(max(speed, SPEEDS[0]), SPEEDS[1]), delivery.variation, line.take, delivery.options)

    def digest(self) -> str:
        return fingerprint(self.id, self.edits)


def take_key(cast: Cast, line: Line) -> str:
    # A reader may meet a script that has been replaced since it was opened.
    return fingerprint(cast.get(line.voice, cast[NARRATOR]).sound, line.spoken, line.take)


def edited(line: Line, edits: Edits) -> Line:
    return replace(line, **edits[line.id]) if line.id in edits else line


def save_script(path: Path, lines: Iterable[Line], cast: Cast) -> None:
    names, digest, length = [each.name for each in fields(Line)], hashlib.sha256(), 0
    with tempfile.TemporaryFile(dir=path.parent) as rows:
        for line in lines:
            rows.write(row := json.dumps([getattr(line, name) for name in names]).encode() + b"\n")
            digest.update(row)
            length += 1
        head = {"id": fingerprint(digest.hexdigest(), cast_as_json(cast)), "length": length, "cast": cast_as_json(cast)}
        with replacing(path) as partial, partial.open("wb") as file:
            file.write(json.dumps(head).encode() + b"\n")
            rows.seek(0)
            shutil.copyfileobj(rows, file)


def lines_of(
    chapters: Iterable[Chapter], readers: Mapping[str, Reader], directions: Directions
) -> Iterator[tuple[Line, bool]]:
    """Each with whether its chapter is included."""
    seen: Counter[int] = Counter()
    last: Line | None = None  # held back, since what follows can lengthen its pause
    for chapter in chapters:
        title: str | None = chapter.title
        for run in _runs(chapter.blocks):
            found = _whole_sentences(passages_of(run, readers, directions))
            for passage, start_s, end_s in _timed(found, run[0].span_s):
                seen[hash(passage.written)] += 1
                line = Line(
                    fingerprint(passage.written, seen[hash(passage.written)]),
                    passage.written,
                    passage.spoken,
                    passage.pause.seconds if passage.hold_s is None and end_s is None else 0,
                    title,
                    left_out=passage.left_out,
                    voice=passage.voice if passage.voice in readers else NARRATOR,
                    hold_s=passage.hold_s or 0,
                    start_s=start_s,
                    end_s=end_s,
                )
                title = None
                if not chapter.included:
                    yield line, False
                    continue
                if last:
                    pause_s = CHAPTER_PAUSE_S if line.chapter else last.pause_s
                    yield replace(last, pause_s=pause_s, hold_s=last.hold_s + passage.lead_s * (start_s is None)), True
                elif passage.lead_s and start_s is None:
                    line = replace(line, start_s=passage.lead_s)
                last = line
    if last:
        yield last, True


def _runs(blocks: list[Block]) -> Iterator[list[Block]]:
    """The last run takes the remainder, so that none holds only a pause."""
    size = 1 if blocks and blocks[0].span_s else BLOCKS_AT_A_TIME
    starts = range(0, max(1, len(blocks) - size + 1), size)
    return (blocks[start:end] for start, end in pairwise([*starts, len(blocks)]) if end)


def _whole_sentences(found: list[Passage]) -> list[Passage]:
    whole: list[Passage] = []
    for passage in found:
        if passage.written or not whole:
            whole.append(passage)
        else:
            spoken = f"{whole[-1].spoken} {passage.spoken}"
            whole[-1] = replace(whole[-1], spoken=spoken, pause=passage.pause, hold_s=passage.hold_s)
    return whole


def _timed(found: list[Passage], span_s: Sequence[float]) -> Iterator[tuple[Passage, float | None, float | None]]:
    for place, passage in enumerate(found):
        start_s = span_s[0] + passage.lead_s if span_s and place == 0 else None
        yield passage, start_s, span_s[1] if span_s and place == len(found) - 1 else None


def _retitled(opening: list[Line], edits: Edits) -> Line:
    title = opening[0].chapter or ""
    for line in opening:
        if line.chapter and line is not opening[0]:
            break
        corrected = edits.get(line.id, {}).get("written")
        if corrected and (heading := re.search(rf"(?i)(?<!\w){re.escape(line.written.rstrip('.'))}(?!\w)\.?", title)):
            title = title[: heading.start()] + corrected + title[heading.end() :]
    return replace(opening[0], chapter=title)
