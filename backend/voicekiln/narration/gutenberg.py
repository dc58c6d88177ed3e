"""Project Gutenberg's header and licence, where only their words mark them: in its text files and its older EPUBs."""

import re
from dataclasses import replace

import regex

from voicekiln.narration.book import Part

HEADER, LICENCE = "Project Gutenberg's header", "Project Gutenberg's licence"

_MARKER = r"(?im)^[ \t]*\K\*{{3}} ?{} OF TH(?:E|IS) PROJECT GUTENBERG[^*]{{0,300}}\*{{3}}"
_CREDIT = re.compile(
    r"(?i)\s*(?:(?:this )?e-?text (?:was )?)?(?:produced|prepared|transcribed) (?:by|from) .+(?:\n *\S.*){0,6}"
)
_CLOSING_LINE = regex.compile(r"(?im)^[ \t]*\KEnd of (?:the |this )?Project Gutenberg")
_LINE_TAG = re.compile(r"<br>|</?(?:p|h\d)>")


def body_span(text: str) -> tuple[int, int]:
    """Where the book itself begins and ends."""
    start, end = (regex.search(_MARKER.format(word), text) for word in ("START", "END"))
    first, last = start.end() if start else 0, end.start() if end else len(text)
    if start and (credit := _CREDIT.match(text, first, last)):
        first = credit.end()
    if end and (closing := _CLOSING_LINE.search(text, max(first, last - 500), last)):
        last = closing.start()
    return first, max(first, last)


def with_frame_apart(parts: list[Part]) -> list[Part]:
    """Of HTML parts. The header and the licence may each run over several."""
    kept: list[Part] = []
    for place, part in enumerate(parts):
        lines = _LINE_TAG.sub(lambda tag: "\n".ljust(len(tag[0])), part.text)  # as long, so that offsets hold
        first, last = (0, len(lines)) if part.matter else body_span(lines)
        if first:
            kept = [*(replace(each, matter=True) for each in kept), Part(part.text[:first], HEADER, matter=True)]
        kept.append(replace(part, text=part.text[first:last], title=None if first else part.title))
        if last < len(lines):
            after = (replace(each, matter=True) for each in parts[place + 1 :])
            return [*kept, Part(part.text[last:], LICENCE, matter=True), *after]
    return kept
