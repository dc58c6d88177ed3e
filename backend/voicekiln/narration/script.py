"""A book as the sentences to speak."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from voicekiln.files import fingerprint
from voicekiln.narration.book import Book
from voicekiln.text.passages import Passage, Pause, passages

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


def write_script(book: Book, language: str, pronunciations: dict[str, str], any_script: bool = False) -> list[Line]:
    lines: list[Line] = []
    seen: Counter[str] = Counter()
    for passage, chapter in _with_chapters(book, language, pronunciations, any_script):
        if lines and not passage.written:  # the rest of a sentence that grew long when it was written out
            lines[-1] = replace(lines[-1], spoken=f"{lines[-1].spoken} {passage.spoken}", pause_s=passage.pause.seconds)
            continue
        if chapter and lines:
            lines[-1] = replace(lines[-1], pause_s=CHAPTER_PAUSE_S)
        seen[passage.written] += 1
        line_id, title = (
            fingerprint(passage.written, seen[passage.written]),
            chapter if lines else chapter or book.title,
        )
        lines.append(Line(line_id, passage.written, passage.spoken, passage.pause.seconds, title, 0, passage.left_out))
    return lines


def _with_chapters(
    book: Book, language: str, pronunciations: dict[str, str], any_script: bool
) -> Iterator[tuple[Passage, str | None]]:
    """Without a table of contents, each heading of the highest level begins a chapter."""
    parts = [(part.title, passages(part.text, language, pronunciations, any_script=any_script)) for part in book.parts]
    levels = {passage.heading for _, found in parts for passage in found if passage.heading}
    top_level = None if any(part.title for part in book.parts) else min(levels, default=None)
    continued = False  # a very long heading comes in pieces
    for title, found in parts:
        for place, passage in enumerate(found):
            begins = passage.heading == top_level and not continued
            yield passage, passage.written if begins else None if place else title
            continued = bool(passage.heading) and passage.pause in (Pause.CLAUSE, Pause.SENTENCE)
