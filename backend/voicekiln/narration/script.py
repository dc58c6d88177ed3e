"""A book as the sentences to speak."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from voicekiln.files import fingerprint
from voicekiln.narration.chapters import Chapter
from voicekiln.text.directions import NARRATOR, Directions
from voicekiln.text.passages import Reader, passages_of

CHAPTER_PAUSE_S = 2.0


@dataclass(frozen=True, slots=True)
class Line:
    id: str  # from its words and not its place, so that a correction outlives edits elsewhere in the file
    written: str
    spoken: str  # empty if all of it is left out
    pause_s: float  # after it, at speed 1
    chapter: str | None = None  # the title of the chapter that it begins
    take: int = 0
    left_out: Sequence[str] = ()  # the words that the voice cannot read


def write_script(
    chapters: Sequence[Chapter], language: str, pronunciations: dict[str, str], any_script: bool = False
) -> tuple[list[Line], list[Line]]:
    """The lines of the included chapters, and those of the others."""
    included: list[Line] = []
    others: list[Line] = []
    seen: Counter[str] = Counter()
    readers = {NARRATOR: Reader(language, pronunciations, any_script)}
    for chapter in chapters:
        lines = included if chapter.included else others
        for place, passage in enumerate(passages_of(chapter.blocks, readers, Directions())):
            if not passage.written:
                spoken = f"{lines[-1].spoken} {passage.spoken}"
                lines[-1] = replace(lines[-1], spoken=spoken, pause_s=passage.pause.seconds)
                continue
            if lines and not place:
                lines[-1] = replace(lines[-1], pause_s=CHAPTER_PAUSE_S)
            seen[passage.written] += 1
            line_id, title = fingerprint(passage.written, seen[passage.written]), None if place else chapter.title
            lines.append(
                Line(line_id, passage.written, passage.spoken, passage.pause.seconds, title, 0, passage.left_out)
            )
    return included, others
