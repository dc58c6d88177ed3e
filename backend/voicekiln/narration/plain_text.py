"""A text or Markdown file as a book, without what Project Gutenberg, or copying from a PDF, has put into it."""

import re
from collections import Counter
from pathlib import Path

import regex

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.layouts.text_files import read_text
from voicekiln.errors import InputError
from voicekiln.narration.book import NOTES, Book, Part
from voicekiln.narration.gutenberg import HEADER, LICENCE, body_span
from voicekiln.text.markup import FRONT_MATTER, ORNAMENT

_TITLE_PAGE = regex.compile(r"\s*+(\w[^\n]{0,80})\n\s*+(?:[Bb]y|BY)\s++((?:\p{Lu}[\w.'’-]*+ ?){1,5})(?<!\w\w\.)\n")
_ITALICS_IN_A_WORD = regex.compile(r"(?<!\w)(?:_\p{L}++_\p{Ll}++|\p{L}++_\p{Ll}++_)(?!\w)")
_MARKDOWN_NOTE = re.compile(r"(?m)^\[\^([^\]\s]+)\]:(.*(?:\n+[ \t]+\S.*)*)")
_GUTENBERG_NOTE = re.compile(
    r"\[(?:Footnote|Sidenote|Transcriber['’]s [Nn]otes?) ?(\w{0,4}):((?:[^\[\]]|\[[^\[\]]*\])*+)\]"
)
_PICTURE_OR_PAGE = re.compile(r"\[Illustration(?:[:.](?:[^\[\]]|\[[^\[\]]*\])*+)?\]|\[Pg \w{1,6}\]")
_PAGE_NUMBER = r"(?i:page )?[-– ]*\d{1,4}[-– ]*(?:of \d+)?"
_BROKEN_WORD = regex.compile(r"(?<!\p{L})(\p{L}++)([-‐\u00ad])[ \t]*\n[ \t]*(\p{Ll}++)")


def read_lines(path: Path) -> list[str]:
    try:
        return read_text(File(path.name, path), None).lines
    except BadFile as error:
        raise InputError(f"{path.name} cannot be narrated, since {error}.") from error


def read_plain_text(path: Path) -> Book:
    text = "\n".join(read_lines(path))
    first, last = body_span(text)
    header, body, licence = text[:first], text[first:last], text[last:]
    body, notes = _without_notes(_PICTURE_OR_PAGE.sub("", body))
    if path.suffix.lower() == ".txt":
        body = _as_markdown(_without_pages(_without_notation(body)))
    parts = [
        Part(header, HEADER, matter=True),
        Part(_with_whole_words(body)),
        Part("\n\n".join(notes), NOTES, matter=True),
        Part(licence, LICENCE, matter=True),
    ]
    parts = [part for part in parts if part.text.strip()]
    described = header or (front[0] if (front := FRONT_MATTER.match(text)) else "")
    title, author = (re.search(rf"(?im)^{name}: *([\"']?)(\S.*?)\1 *$", described) for name in ("Title", "Author"))
    if not title and (page := _TITLE_PAGE.match(text)):
        return Book(page[1].strip(), parts, page[2].strip())
    return Book(title[2] if title else path.stem, parts, author[2] if author else "")


def _without_notation(text: str) -> str:
    """Gutenberg's ways to write italics within a word, a ligature and raised letters."""
    text = _ITALICS_IN_A_WORD.sub(lambda found: found[0].replace("_", ""), text)
    return re.sub(r"\[([oOaA][eE])\]|(?<=\w)\^\{([a-z]{1,6})\}", lambda found: found[1] or found[2], text)


def _without_notes(text: str) -> tuple[str, list[str]]:
    """The text, and its footnotes. A mark goes only if its note is there."""
    notes: list[tuple[str, str]] = []
    for pattern in (_MARKDOWN_NOTE, _GUTENBERG_NOTE):
        notes += pattern.findall(text)
        text = pattern.sub("", text)
    labels = {label for label, _ in notes}
    text = re.sub(r"(?<=\S) ?\[\^?([^\[\]\s]{1,40})\]", lambda mark: "" if mark[1] in labels else mark[0], text)
    return text, [" ".join(note.split()) for _, note in notes]


def _without_pages(text: str) -> str:
    """Page numbers and running heads lie next to a form feed, or in the middle of a sentence."""
    pages = [page.strip("\n ").split("\n") for page in text.split("\f")]
    if len(pages) > 1:
        edges = Counter(edge for lines in pages for edge in {_unnumbered(lines[0]), _unnumbered(lines[-1])})
        for lines in pages:
            for edge in (0, -1, 0, -1):
                if lines and _is_furniture(lines[edge], edges, len(pages)):
                    lines.pop(edge)
        text = "\n".join("\n".join(lines).strip("\n") for lines in pages)
    return regex.sub(rf"(?<=\p{{Ll}}[,;-]?) *\n\s*{_PAGE_NUMBER}\n\s*(?=\p{{Ll}})", "\n", text)


def _unnumbered(line: str) -> str:
    return re.sub(r"^\d+\s{2,}|\s{2,}\d+$", "", line.strip())


def _is_furniture(line: str, edges: Counter[str], pages: int) -> bool:
    repeated = edges[_unnumbered(line)] >= max(3, pages / 4)
    return repeated or not line.strip() or bool(re.fullmatch(_PAGE_NUMBER, line.strip()))


def _as_markdown(text: str) -> str:
    """In plain text, an indent begins a paragraph, and a row of tildes is no fence."""
    text = re.sub(r"(?m)^(\S.*\n)(?=[ \t]+\S)", r"\1\n", text)
    return "\n".join("\n***\n" if ORNAMENT.fullmatch(line) else line.strip() for line in text.split("\n"))


def _with_whole_words(text: str) -> str:
    """A hyphen at a line's end stays where the book has it elsewhere too, or has both halves but never the whole."""
    if not _BROKEN_WORD.search(text):
        return text
    words = {word[0].lower() for word in regex.finditer(r"\p{L}+(?:-\p{L}+)*", _BROKEN_WORD.sub(" ", text))}

    def whole(broken: regex.Match[str]) -> str:
        first, second = broken[1].lower(), broken[3]
        is_compound = f"{first}-{second}" in words or ({first, second} <= words and first + second not in words)
        return broken[1] + "-" * (is_compound and broken[2] != "\u00ad") + second

    return _BROKEN_WORD.sub(whole, text)
