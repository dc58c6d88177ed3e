"""Finding the headings of a book whose file marks none, by their words."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from voicekiln.text.markup import Block
from voicekiln.text.rules import ROMAN, roman_value
from voicekiln.text.sentences import ends_sentence
from voicekiln.text.typesetting import CHAPTER_WORDS

PART_LEVEL, CHAPTER_LEVEL = 2, 3  # under the book's title
LONGEST_TITLE = 80

_NUMBER_WORD = (
    r"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty[- ]?)?"
    r"(?:one|two|three|four|five|six|seven|eight|nine|first|second|third|fifth|eighth|ninth|(?:four|six|seven)th|"
    r"ten(?:th)?|eleven(?:th)?|twelve|twelfth|(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|last|(?<=ty))"
)
_NUMBER = rf"(?i:\d{{1,3}}|{ROMAN}|(?:the )?{_NUMBER_WORD})\b"
_TITLE = rf"(?:\.?|(?:[.:]|\.? ?[-–—]+) ?\S.{{0,{LONGEST_TITLE}}})"
# Only a number may be followed by a title with no mark between, or "Chapter meetings were dull" would be a heading.
CHAPTER = re.compile(
    rf"((?i:{CHAPTER_WORDS}) {_NUMBER})(?:{_TITLE}| [^\sa-z].{{0,{LONGEST_TITLE}}})|((?i:{CHAPTER_WORDS}) \w+){_TITLE}"
)
PART = re.compile(rf"((?i:part|book|volume|teil|buch|partie|livre|parte|libro|deel|часть) {_NUMBER}){_TITLE}")
CONTENTS = re.compile(
    r"(?i)((?:table of )?contents|inhalt(?:sverzeichnis)?|table des matières|sommaire|[ií]ndice)[.:]?"
)
_SECTION = re.compile(
    r"(?i)(prologue|epilogue|preface|foreword|afterword|introduction|appendix|index|"
    r"acknowledge?ments|about the author)\.?"
)
_BARE_NUMBER = re.compile(rf"(\d{{1,3}})\.?|({ROMAN})(?:\.?|\. \S.{{0,{LONGEST_TITLE}}})")


def is_prose(line: str) -> bool:
    """Unlike an entry of the contents or the index."""
    if CHAPTER.fullmatch(line) or PART.fullmatch(line) or _BARE_NUMBER.fullmatch(line) or re.search(r"\d\.?$", line):
        return False
    return len(line) > 2 * LONGEST_TITLE or (ends_sentence(line, "") and not line.isupper() and not line.istitle())


def with_headings(blocks: list[Block]) -> list[Block]:
    split = [piece for block in blocks for piece in _split(block)]
    if not any(block.heading == CHAPTER_LEVEL and CHAPTER.fullmatch(block.lines[0]) for block in split):
        split = list(_numbered(split))
    return list(_without_listed(split))


def with_opening_heading(blocks: list[Block], title: str | None) -> list[Block]:
    """A converted book has a paragraph in large type where its contents begin a chapter."""
    if not title or not blocks or blocks[0].heading or len(line := blocks[0].lines[0]) > LONGEST_TITLE:
        return blocks
    is_heading = line.casefold() == title.casefold() or _BARE_NUMBER.fullmatch(line) or _level(line)
    return [replace(blocks[0], heading=CHAPTER_LEVEL), *blocks[1:]] if is_heading else blocks


def _level(line: str) -> int:
    if line[:1].islower():
        return 0
    if PART.fullmatch(line):
        return PART_LEVEL
    return CHAPTER_LEVEL if any(pattern.fullmatch(line) for pattern in (CHAPTER, CONTENTS, _SECTION)) else 0


def _split(block: Block) -> list[Block]:
    """Text from a PDF has no empty line around a heading, and a title may be on the line under its number."""
    levels = [_level(line) for line in block.lines]
    if block.heading or not any(levels):
        return [block]
    pieces: list[Block] = []
    for place, (line, level) in enumerate(zip(block.lines, levels, strict=True)):
        if level and (not place or levels[place - 1] or is_prose(block.lines[place - 1])):
            pieces.append(Block([line], level))
        elif not pieces or (pieces[-1].heading and not _is_title_of(line, pieces[-1])):
            pieces.append(Block([line]))
        else:
            pieces[-1].lines.append(line)
    pieces[-1].ends_scene = block.ends_scene
    return pieces


def _is_title_of(line: str, heading: Block) -> bool:
    numbered = CHAPTER.fullmatch(heading.lines[0]) or PART.fullmatch(heading.lines[0])
    return bool(numbered) and len(heading.lines) == 1 and len(line) <= LONGEST_TITLE and not is_prose(line)


def _numbered(blocks: list[Block]) -> Iterator[Block]:
    """Bare numbers are headings if they count up from 1, each with prose after it."""
    places, count = set(), 0
    for place, (block, following) in enumerate(zip(blocks, blocks[1:], strict=False)):
        if len(block.lines) <= 2 and (found := _BARE_NUMBER.fullmatch(block.lines[0])):
            number = int(found[1]) if found[1] else roman_value(found[2])
            is_alone = (
                not any(map(is_prose, block.lines))
                and not _BARE_NUMBER.fullmatch(block.lines[-1])
                or len(block.lines) == 1
            )
            if is_alone and number in (1, count + 1) and not _BARE_NUMBER.fullmatch(following.lines[0]):
                places.add(place)
                count = number
    for place, block in enumerate(blocks):
        yield Block(block.lines, CHAPTER_LEVEL) if place in places and len(places) > 1 else block


def _without_listed(blocks: list[Block]) -> Iterator[Block]:
    """The contents name the chapters in the same words as their headings, which come later."""
    keys = [_key(block) for block in blocks]
    to_come, listed, in_contents = Counter(keys), set(), False
    for place, (block, key) in enumerate(zip(blocks, keys, strict=True)):
        to_come[key] -= 1
        following = blocks[place + 1] if place + 1 < len(blocks) else Block()
        has_text = any(map(is_prose, following.lines))
        is_listed = (in_contents and not (has_text and key in listed)) or (
            not has_text and following.heading == block.heading == CHAPTER_LEVEL
        )
        if key and to_come[key] and is_listed and not CONTENTS.fullmatch(block.lines[0]):
            listed.add(key)
            yield Block(block.lines)
            continue
        yield block
        if block.heading or any(map(is_prose, block.lines)):
            in_contents = bool(CONTENTS.fullmatch(block.lines[0]))


def _key(block: Block) -> str | None:
    found = (pattern.fullmatch(block.lines[0]) for pattern in (CHAPTER, PART, _SECTION, _BARE_NUMBER) if block.heading)
    return next((next(filter(None, match.groups())).casefold() for match in found if match), None)
