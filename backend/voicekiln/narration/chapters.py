"""A book's chapters, and which of them are read."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import regex

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.narration.book import Book
from voicekiln.narration.headings import CHAPTER, CONTENTS, PART, is_prose, with_headings, with_opening_heading
from voicekiln.text.directions import without_directions
from voicekiln.text.markup import WRAPPED_FROM, Block, blocks

LONGEST_NOTICE = 400  # words; a longer chapter with a title such as "Cover" is part of the story
LONGEST_TITLE_PAGE = 60  # words
EDGE = 6  # chapters from either end, within which such notices are looked for

_LIST_TITLE = re.compile(rf"{CONTENTS.pattern}|(?:index|(?:list of )?(?:illustrations|figures|tables))\.?")
_NOTICE_TITLE = re.compile(
    r"(?i)cover|(?:un)?copyright(?: page| notice|,? (?:©|\d{4}).*)?|imprint|impressum|colophon"
    r"|(?:also|other books) by .*"
)
_BLURB_TITLE = re.compile(r"(?i)about(?: th(?:e|is) (?:author|book|e-?book|edition|publisher))?|praise(?: for .*)?")
_ADVERTISEMENT_TITLE = re.compile(r"(?i)recommendations|similar books|also available.*|advertisements?|newsletter.*")
_NOTICE_WORDS = re.compile(r"(?i)all rights reserved|\bISBN\b[-: 0-9]{10}|copyright ©|© ?\d{4}")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\w[^\s\p{Han}\p{Hiragana}\p{Katakana}]*")


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: list[Block]
    included: bool = True
    number: int = 0

    @cached_property
    def words(self) -> int:
        return sum(len(_WORD.findall(without_directions(line))) for block in self.blocks for line in block.lines)

    def listed(self) -> dict[str, Any]:
        return {"number": self.number, "title": self.title, "words": self.words, "included": self.included}


@dataclass(frozen=True)
class Outline:
    title: str
    chapters: list[Chapter]


def outline_of(book: Book, choice: str | None = None) -> Outline:
    """`choice` is "all", or numbers such as "2-5,9". Without it, front and back matter is left out."""
    title, chapters, is_titled = _subtitled(book) if book.parts[0].span_s else _chapters(book)
    chosen = None if choice is None else _numbers(choice, len(chapters))
    matter_is_chosen = chosen and not chapters[min(chosen) - 1].included
    if is_titled and not matter_is_chosen:
        chapters = _announced(chapters, title, book)
    numbered = (
        replace(chapter, number=number, included=chapter.included if chosen is None else number in chosen)
        for number, chapter in enumerate(chapters, 1)
    )
    return Outline(title, list(numbered))


def _subtitled(book: Book) -> tuple[str, list[Chapter], bool]:
    cues = [
        Block([" ".join(line for block in blocks(p.text) for line in block.lines)], span_s=p.span_s) for p in book.parts
    ]
    return book.title, [Chapter(book.title, cues)], False


def _chapters(book: Book) -> tuple[str, list[Chapter], bool]:
    """With the book's title, and whether that is more than the name of its file."""
    parts = [(part, _rejoined(blocks(part.text))) for part in book.parts]
    has_contents = sum(bool(part.title) for part, _ in parts if not part.matter) > 1
    if has_contents:
        parts = [(part, with_opening_heading(read, part.title)) for part, read in parts]
    elif sum(bool(block.heading) for part, read in parts if not part.matter for block in read) < 2:
        parts = [(part, read if part.matter else with_headings(read)) for part, read in parts]
    headings = [block for part, read in parts if not part.matter for block in read if block.heading]
    title_heading, levels = (None, set()) if has_contents else _levels(headings)
    title = _title(title_heading) if title_heading else book.title
    chapters: list[Chapter] = []
    for part, read in parts:
        if part.matter:
            chapters.append(Chapter(part.title or title, read, included=False))
        else:
            opening = _title(read[0]) if read and read[0].heading else title
            chapters += _divided(read, part.title or opening, levels, title_heading, keep_title=bool(part.title))
    chapters = _without_matter([chapter for chapter in chapters if chapter.words])
    if chapters and not any(chapter.included for chapter in chapters):
        chapters = [replace(chapter, included=True) for chapter in chapters]
    if has_contents:
        chapters = _without_title_pages(chapters, {part.title for part in book.parts})
    elif book.author:
        chapters = _without_title_pages(chapters, {chapter.title for chapter in chapters} - {title})
    return title, chapters, bool(book.author or book.cover or title_heading)


def _without_title_pages(chapters: list[Chapter], entries: Container[str | None]) -> list[Chapter]:
    """A short page before the first entry of the contents is no chapter of its own, and opens the first."""
    first = next((at for at, chapter in enumerate(chapters) if chapter.included and chapter.title in entries), None)
    if first is None or sum(each.words for each in chapters[:first] if each.included) > LONGEST_TITLE_PAGE:
        return chapters
    opening = [block for chapter in chapters[: first + 1] if chapter.included for block in chapter.blocks]
    matter = [chapter for chapter in chapters[:first] if not chapter.included]
    return [*matter, replace(chapters[first], blocks=opening), *chapters[first + 1 :]]


def _rejoined(read: list[Block]) -> list[Block]:
    """Conversion from a PDF leaves a sentence broken over two lines or paragraphs."""
    joined: list[Block] = []
    for block in read:
        goes_on = joined and not (joined[-1].heading or joined[-1].ends_scene or block.heading)
        if goes_on and _is_broken(joined[-1].lines[-1], block.lines[0]):
            joined[-1].ends_scene = block.ends_scene
        else:
            joined.append(replace(block, lines=[]))
        for line in block.lines:
            if (lines := joined[-1].lines) and _is_broken(lines[-1], line):
                lines[-1] += f" {line}"
            else:
                lines.append(line)
    return joined


def _is_broken(above: str, line: str) -> bool:
    return len(above) >= WRAPPED_FROM and (above[-1].isalpha() or above[-1] == ",") and line[:1].islower()


def _levels(headings: list[Block]) -> tuple[Block | None, set[int]]:
    """The heading that is the book's title, if one is, and the levels at which chapters begin."""
    title = None
    if len(headings) > 1 and headings[0].heading < min(block.heading for block in headings[1:]):
        first = headings[0].lines[0]
        title = None if PART.fullmatch(first) or CHAPTER.fullmatch(first) else headings[0]
    rest = [block for block in headings if block is not title]
    levels = sorted({block.heading for block in rest})
    top, below = ([block.lines[0] for block in rest if [block.heading] == levels[at : at + 1]] for at in (0, 1))
    has_parts = any(map(PART.fullmatch, top)) or any(map(CHAPTER.fullmatch, below))
    return title, set(levels[: 2 if has_parts else 1])


def _divided(
    read: list[Block], title: str, levels: set[int], title_heading: Block | None, keep_title: bool
) -> list[Chapter]:
    """A title with nothing under it opens the first chapter."""
    chapters = [Chapter(title, [])]
    for block in read:
        if block.heading in levels and block is not title_heading:
            if chapters[-1].blocks and chapters[-1].blocks != [title_heading]:
                chapters.append(Chapter(_title(block), []))
            elif not keep_title or sum(each.heading in levels for each in read) > 1:
                chapters[-1] = replace(chapters[-1], title=_title(block))
        chapters[-1].blocks.append(block)
    return chapters


def _title(heading: Block) -> str:
    *first, last = (" ".join(without_directions(line).split()) for line in heading.lines)
    return "".join(f"{line}: " if line[-1:].isalnum() else f"{line} " for line in first) + last


def _without_matter(chapters: list[Chapter]) -> list[Chapter]:
    """What the file does not mark is known by its title or its words."""

    longest = max(range(len(chapters)), key=lambda place: chapters[place].words, default=0)
    is_novel = 2 * sum(bool(CHAPTER.fullmatch(chapter.title)) for chapter in chapters) > len(chapters)

    def judged(place: int, chapter: Chapter) -> Iterator[Chapter]:
        at_edge = len(chapters) > 1 and min(place, len(chapters) - 1 - place) < EDGE
        lines = [line for block in chapter.blocks for line in block.lines]
        if _LIST_TITLE.fullmatch(chapter.title):
            yield from _list_apart(chapter)
        elif at_edge and is_novel and _ADVERTISEMENT_TITLE.fullmatch(chapter.title):
            yield replace(chapter, included=False)
        elif at_edge and chapter.words <= LONGEST_NOTICE and not CHAPTER.fullmatch(chapter.title):
            is_notice = _NOTICE_TITLE.fullmatch(chapter.title) or (
                place < longest and (_BLURB_TITLE.fullmatch(chapter.title) or any(map(_NOTICE_WORDS.search, lines)))
            )
            yield replace(chapter, included=chapter.included and not is_notice)
        else:
            yield chapter

    return [each for place, chapter in enumerate(chapters) for each in judged(place, chapter)]


def _list_apart(chapter: Chapter) -> Iterator[Chapter]:
    """Prose that follows the contents without a heading of its own is read."""
    end = next((at for at, block in enumerate(chapter.blocks) if _is_paragraph(block)), len(chapter.blocks))
    if end == len(chapter.blocks):
        yield replace(chapter, included=False)
    elif sum(len(block.lines) for block in chapter.blocks[:end] if not block.heading) < 2:  # a story of that name
        yield replace(chapter, included=True)
    else:
        yield Chapter(chapter.title, chapter.blocks[:end], included=False)
        yield Chapter(f"After the {chapter.title.rstrip('.:').lower()}", chapter.blocks[end:])


def _is_paragraph(block: Block) -> bool:
    return not block.heading and 2 * sum(map(is_prose, block.lines)) > len(block.lines)


def _announced(chapters: list[Chapter], title: str, book: Book) -> list[Chapter]:
    """Where the title has gone with the cover or the copyright page, it is said before the first words."""
    place = next((place for place, chapter in enumerate(chapters) if chapter.included), 0)
    opening = " ".join(
        line for chapter in chapters[place : place + 1] for block in chapter.blocks[:6] for line in block.lines
    )
    if not (place or book.cover) or _bare(title) in _bare(opening):
        return chapters
    named = replace(chapters[place], blocks=[Block([title, *filter(None, [book.author])], 1), *chapters[place].blocks])
    return [*chapters[:place], named, *chapters[place + 1 :]]


def _bare(text: str) -> str:
    """A title page has its own capitals, lines and punctuation."""
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


def _numbers(choice: str, count: int) -> set[int]:
    if choice.strip().lower() == "all":
        return set(range(1, count + 1))
    numbers: set[int] = set()
    for piece in choice.split(","):
        if not (found := re.fullmatch(r"\s*(\d{1,6})\s*(?:[-–]\s*(\d{1,6})\s*)?", piece)):
            raise InputError('Give the chapters by number, as in "2-5,9", or as "all". --list shows the numbers.')
        first, last = int(found[1]), int(found[2] or found[1])
        if not 1 <= first <= last <= count:
            has = wording.count(count, "chapter")
            raise InputError(f'The book has {has}, so "{piece.strip()}" names none of them. --list shows the numbers.')
        numbers.update(range(first, last + 1))
    return numbers
