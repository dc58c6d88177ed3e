"""Plain text, Markdown or HTML as blocks of plain lines. Plain text is read as Markdown, of which it is a case."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from html.parser import HTMLParser
from typing import TYPE_CHECKING

from voicekiln.text.characters import tidy_text, without_controls
from voicekiln.text.directions import with_pause_tags
from voicekiln.text.sentences import ends_sentence
from voicekiln.text.tags import mark_literal_angles

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

WRAPPED_FROM = 45  # characters; text is not hard-wrapped to a narrower column
LONGEST_PARSED = 200_000  # characters at a time, since the parser needs twenty times a text's size
FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?:[a-z_-]+:.*\n(?:[ -].*\n)*){1,50}---[ \t]*\n")
_BULLET = re.compile(r"[•◦▪‣⁃●■☐☑]\s*|\[[ xX]\] ")
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_PARAGRAPH_TAGS = {"p", "div", "blockquote", "pre", "hr", "ul", "ol", "dl", "table", "section", "article", *_HEADINGS}
_PARAGRAPH_TAGS |= {"header", "footer", "aside", "figcaption", "caption", "address", "center"}
_LINE_TAGS = {"br", "li", "tr", "dt", "dd"}
_UNSPOKEN_TAGS = {"script", "style", "title"}
ORNAMENT = re.compile(r"\s*(?:[*~#•§⁂◆◇♦❦❧—]\s*)+")  # a line between scenes
_RAISED = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
_LITERAL_ANGLE = "\x01"  # stands for "<" while the markup is read; a text has lost its own control characters by then
_LINK_TARGET = re.compile(r"^$|^[#/]|^(?:mailto|tel|data):|://|\w[./]\w")


@dataclass(slots=True)
class Block:
    lines: list[str] = field(default_factory=list)
    heading: int = 0  # its level, if it is one
    ends_scene: bool = False
    span_s: Sequence[float] = ()  # when it begins and ends, if it is a subtitle


def blocks(text: str) -> list[Block]:
    found: list[Block] = []
    source = FRONT_MATTER.sub("", re.sub(r"\r+\n|[\r\u2028]", "\n", without_controls(text)))
    for block in (block for section in _sections(source) for block in _parsed(section)):
        if block.lines and not all(map(ORNAMENT.fullmatch, block.lines)):
            found.append(block)
        elif found and (block.lines or block.ends_scene):
            found[-1].ends_scene = True
    return found


def _sections(source: str) -> Iterator[str]:
    """Cut between paragraphs, outside a fence."""
    start = 0
    for gap in re.finditer(r"\n\n(?=[^\W\d]|[#“<])", source):
        if gap.end() - start > LONGEST_PARSED and source.count("```", start, gap.end()) % 2 == 0:
            yield source[start : (start := gap.end())]
    yield source[start:]


def _parsed(source: str) -> list[Block]:
    source = re.sub(r"(?<=\d)\*(?=\d)", "×", source)  # or 2*3*4 would be emphasis, and read 234
    source = mark_literal_angles(with_pause_tags(source), _LITERAL_ANGLE)
    tokens = list(_with_dropped_words(_markdown().parse(source), source.split("\n")))
    reader = _BlockReader()
    reader.feed(_markdown().renderer.render(tokens, _markdown().options, {}))
    reader.close()
    return reader.blocks


def _with_dropped_words(tokens: list["Token"], lines: list[str]) -> Iterator["Token"]:
    """HTML has no place for a list item's number, which may be a year, a fence's caption, or a row's extra cells."""

    def text(content: str) -> "Token":
        return tokens[0].copy(type="text", content=content, children=None)

    number, row, cells = "", "", 0
    for token in tokens:
        if token.type == "list_item_open" and token.info:
            number += f"{token.info}. "
        elif number and token.type in ("inline", "fence", "html_block", "list_item_close"):
            yield text(number)
            number = ""
        if token.type == "fence" and not re.fullmatch(r"[a-z\d+#-]*", token.info.strip()):
            token.content = f"{token.info}\n{token.content}"
        elif token.type == "tr_open" and token.map:
            row, cells = lines[token.map[0]].lstrip("> ").strip().removeprefix("|"), 0
        elif token.type == "td_open":
            cells += 1
        elif token.type == "tr_close" and cells:
            for cell in filter(str.strip, re.split(r"(?<!\\)\|", row)[cells:]):
                yield from (token.copy(type="html_inline", content="<td>"), text(cell))
        yield token


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            """In "[Ann]: Hello" and "[Frost Bolt](ready)", no word is an address."""
            return bool(_LINK_TARGET.search(url))

    # Books indent their paragraphs, so indentation is not code.
    return Parser("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).disable("code")


class _BlockReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = [Block()]
        self._text = ""
        self._unspoken = self._preformatted = self._raised = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._end_at(tag)
        if tag in _HEADINGS:
            self.blocks[-1].heading = _HEADINGS[tag]
        elif tag in ("td", "th") and self._text.strip():
            self._text = f"{self._text.rstrip()}, "
        elif tag == "hr":
            self.blocks[-1].ends_scene = True
            self.blocks.append(Block())
        self._raised |= tag == "sup"
        self._unspoken = tag in _UNSPOKEN_TAGS
        self._preformatted |= tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        self._end_at(tag)
        self._unspoken = False
        self._raised &= tag != "sup"
        self._preformatted &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if self._raised and re.fullmatch(r"[-−]?\d+", data.strip()):  # or 10<sup>6</sup> would be 106
            data = data.translate(_RAISED)
        self._text += "" if self._unspoken else data.replace(_LITERAL_ANGLE, "<")

    def close(self) -> None:
        super().close()
        self._end_at("p")

    def _end_at(self, tag: str) -> None:
        if tag in _PARAGRAPH_TAGS or tag in _LINE_TAGS:
            lines = [line for raw in self._text.split("\n") if (line := tidy_text(raw))]
            joined = lines if self._preformatted else _unwrapped(lines)
            self.blocks[-1].lines += [
                line[bullet.end() :] if (bullet := _BULLET.match(line)) else line for line in joined
            ]
            self._text = ""
        if tag in _PARAGRAPH_TAGS:
            self.blocks.append(Block())


def _unwrapped(lines: list[str]) -> list[str]:
    """Join the lines that a narrow column broke, and leave apart those of a list, an address or a poem."""
    is_prose = bool(lines) and ends_sentence(lines[-1], "")
    joined = [[line] for line in lines[:1]]
    for above, line in zip(lines, lines[1:], strict=False):
        wrapped = len(above) >= WRAPPED_FROM or (is_prose and line[0].islower())
        if wrapped and not ends_sentence(above, line) and not _BULLET.match(line):
            joined[-1].append(line)
        else:
            joined.append([line])
    return [" ".join(parts) for parts in joined]
