"""A book's HTML pages as parts: headings, paragraphs and lines, without page numbers and note marks."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from html.parser import HTMLParser
from urllib.parse import unquote

from voicekiln.narration.book import NOTES, Part
from voicekiln.narration.gutenberg import HEADER, LICENCE, with_frame_apart

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = HEADINGS | {"p", "div", "li", "tr", "dt", "dd", "blockquote", "section", "figcaption", "pre", "hr", "body"}
BLOCKS |= {"header", "footer", "aside", "article", "caption", "address", "center", "nav", "table", "ol", "ul"}
EMPTY_TAGS = {"br", "hr", "img", "meta", "link", "col", "input", "wbr", "area", "source", "base"}
UNSPOKEN_TAGS = {"head", "script", "style", "svg", "rt", "rp"}
# Words of epub:type, role, class or id.
UNSPOKEN_TYPES = {"noteref", "pagebreak", "backlink", "referrer", "pagenum", "pageno", "linenum", "fnanchor"}
NOTE_TYPES = {"footnote", "endnote", "rearnote"}
MATTER_TYPES = {
    "cover": "Cover",
    "toc": "Contents",
    "loi": "Illustrations",
    "copyright-page": "Copyright",
    "imprint": "Imprint",
    "colophon": "Colophon",
    "index": "Index",
    "endnotes": NOTES,
    "rearnotes": NOTES,
    "pg-header": HEADER,
    "pg-footer": LICENCE,
}
_SCENE_CLASS = re.compile(r"(?:scene|space|section|text|line)[-_]?(?:break|change)|transition|ornament|dinkus|tb")
_GAP = "<p></p>"  # an empty paragraph, which ends a scene in a book that has few of them
PARAGRAPHS_PER_GAP = 5
LONGEST_PAGE = 8000  # characters of a cover or a notice; a guide may name the file that also holds the first chapter
_NOTE_MARK = re.compile(r"\[(?:\d{1,4}|[a-zA-Z*])\]|[*†‡]{1,3}")
_RAISED_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,4}|[a-z*†‡]|[ivx]{1,5})[\])]?")

Place = tuple[str, str]  # a file and an id within it, which may be empty


def place_of(source: str, href: str) -> Place:
    file, _, anchor = href.partition("#")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(file))) if file else source
    return path, unquote(anchor)


@dataclass
class _Part:
    title: str | None = None
    matter: bool = False
    is_page: bool = False  # named as a cover or the like, with nothing to show where that ends
    blocks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Element:
    tag: str
    unspoken: bool
    is_note: bool
    is_matter: bool
    target: Place | None  # of a link
    start: int  # among the pieces of its block


class HtmlReader(HTMLParser):
    """Begins a part at each place that `contents` or `matter` gives a title. Footnotes go to a last part."""

    def __init__(self, contents: Mapping[Place, str], matter: Mapping[Place, str]) -> None:
        super().__init__()
        self._contents, self._matter = dict(contents), matter
        self._parts, self._notes = [_Part()], _Part(NOTES, matter=True)
        self._open: list[_Element] = []
        self._pieces: list[str] = []  # of the block at hand, as HTML
        self._noted: set[Place] = set()  # where note marks lead
        self._file, self._in_note = "", False
        self._is_empty = False  # nothing has come since a paragraph began

    def read(self, file: str, content: str) -> None:
        self._file, self._open = file, []
        if self._parts[-1].matter:
            self._parts.append(_Part())
        self._reach("")
        self.feed(content)
        self.close()
        self.reset()
        self._end_block()

    def parts(self) -> list[Part]:
        for part in self._parts:
            part.matter &= not part.is_page or sum(map(len, part.blocks)) <= LONGEST_PAGE
        parts = [part for part in (*self._parts, self._notes) if part.blocks]
        gaps, blocks = sum(part.blocks.count(_GAP) for part in parts), sum(len(part.blocks) for part in parts)
        gap = "<hr>" if gaps * (PARAGRAPHS_PER_GAP + 1) <= blocks else ""
        return with_frame_apart(
            [Part("\n\n".join(part.blocks).replace(_GAP, gap), part.title, part.matter) for part in parts]
        )

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        anchor = given.get("id") or given.get("name")
        types = {word.removeprefix("doc-") for word in f"{given.get('epub:type', '')} {given.get('role', '')}".split()}
        classes = set(given.get("class", "").lower().split())
        if tag in BLOCKS:
            self._end_block()
        # A class or an id called "cover" or "index" may be anything, unlike Gutenberg's own and "toc".
        marks = types | (classes | {anchor or ""}) & {"pg-header", "pg-footer"} | classes & {"toc"}
        matter = next((MATTER_TYPES[mark] for mark in sorted(marks) if mark in MATTER_TYPES), None)
        matter = (
            None if tag not in BLOCKS or self._within_matter() else matter or ("Contents" if tag == "nav" else None)
        )
        if anchor:
            self._reach(anchor)
        if matter:
            self._begin(matter, matter=True, titled=False)
        self._is_empty = tag == "p" or (self._is_empty and tag != "img" and not anchor)
        if tag == "hr" or (tag in BLOCKS and any(map(_SCENE_CLASS.fullmatch, classes))):
            self._parts[-1].blocks += ["<hr>"] * bool(self._parts[-1].blocks)
        elif tag == "break":
            self.handle_data(self.get_starttag_text() or "")
        elif tag == "img" and re.fullmatch(r"[\"“‘]?[A-Z]", given.get("alt", "")):  # a drop cap
            self.handle_data(given["alt"])
        elif tag in ("br", "sup", "td", "th") and not self._is_unspoken():
            self._pieces.append({"br": "<br>", "sup": "<sup>"}.get(tag) or (", " if self._text(0) else ""))
        if tag not in EMPTY_TAGS:
            unspoken = (
                tag in UNSPOKEN_TAGS or "hidden" in given or (tag not in BLOCKS and bool(UNSPOKEN_TYPES & classes))
            )
            unspoken |= bool(UNSPOKEN_TYPES & types)
            is_note = tag in BLOCKS and bool(NOTE_TYPES & (types | classes))
            target = place_of(self._file, given["href"]) if tag == "a" and "#" in given.get("href", "") else None
            self._open.append(_Element(tag, unspoken, is_note, bool(matter), target, len(self._pieces)))

    def handle_endtag(self, tag: str) -> None:
        if tag == "p" and self._is_empty and (blocks := self._parts[-1].blocks) and blocks[-1].startswith("<p>"):
            blocks += [_GAP] * (blocks[-1] != _GAP)
        while any(element.tag == tag for element in self._open):
            element = self._open[-1]
            if element.tag in BLOCKS:
                self._end_block()
            self._open.pop()
            if element.target:
                self._drop_note_mark(element)
            elif element.tag == "sup" and not element.unspoken and not self._is_unspoken():
                self._pieces.append("</sup>")
            if element.is_matter:
                self._parts.append(_Part())
            if element.tag == tag:
                break

    def handle_data(self, data: str) -> None:
        self._is_empty &= not data.strip()
        if not self._is_unspoken():
            lines = any(element.tag == "pre" for element in self._open)
            self._pieces.append(escape(data, quote=False).replace("\n", "<br>" if lines else " "))

    def _drop_note_mark(self, link: _Element) -> None:
        """A link back from a note begins its block, so only one that follows words shows where a note is."""
        assert link.target
        words = self._text(link.start)
        raised = "<sup>" in self._pieces[link.start :] or any(element.tag == "sup" for element in self._open)
        if link.unspoken or words in ("↑", "↩", "↩︎") or (_RAISED_NOTE_MARK if raised else _NOTE_MARK).fullmatch(words):
            del self._pieces[link.start :]
            if self._text(0) and (words or link.unspoken) and not self._in_note:
                self._noted.add(link.target)

    def _reach(self, anchor: str) -> None:
        place = self._file, anchor
        if place in self._noted and anchor and not self._text(0):
            self._in_note = not any(element.tag in HEADINGS for element in self._open)
        if self._within_matter():
            self._contents.pop(place, None)
        elif title := self._contents.pop(place, None):
            self._begin(title, place in self._matter)
        elif place in self._matter:
            self._begin(self._matter[place], matter=True, titled=False)
        if place in self._matter and not self._within_matter():
            self._parts[-1].is_page = self._matter[place] not in (NOTES, MATTER_TYPES["index"])

    def _begin(self, title: str, matter: bool, titled: bool = True) -> None:
        """Several places may lie before the first word, such as a file and its first section."""
        last = self._parts[-1]
        if not last.blocks and not last.title and self._parts[-2:-1] and self._parts[-2].title == title and matter:
            self._parts.pop()  # one more line of the contents
        elif last.blocks or (titled and last.matter):
            self._parts.append(_Part(title, matter))
        else:
            last.title, last.matter = title if titled else last.title or title, matter

    def _end_block(self) -> None:
        if self._text(0):
            tag = next((element.tag for element in reversed(self._open) if element.tag in HEADINGS), "p")
            is_note = (self._in_note and tag == "p") or any(element.is_note for element in self._open)
            part = self._notes if is_note and not self._parts[-1].matter else self._parts[-1]
            part.blocks.append(f"<{tag}>{' '.join(''.join(self._pieces).split())}</{tag}>")
            self._in_note = False
        self._pieces = []

    def _text(self, start: int) -> str:
        return "".join(piece for piece in self._pieces[start:] if piece not in ("<br>", "<sup>", "</sup>")).strip()

    def _is_unspoken(self) -> bool:
        return any(element.unspoken for element in self._open)

    def _within_matter(self) -> bool:
        return any(element.is_matter for element in self._open)
