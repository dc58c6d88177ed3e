"""An EPUB's text in reading order, divided as its table of contents says."""

import posixpath
import zipfile
import zlib
from html import escape
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.narration.book import MOST_TEXT_BYTES, Book, Part

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = HEADINGS | {"p", "div", "li", "tr", "dt", "dd", "blockquote", "section", "figcaption", "pre", "hr", "body"}
UNSPOKEN_TAGS = {"head", "script", "style", "svg", "rt", "nav"}
UNSPOKEN_TYPES = {"noteref", "footnote", "pagebreak", "doc-noteref", "doc-footnote", "doc-pagebreak"}
DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, LookupError, ValueError, EOFError, RuntimeError)

Contents = dict[tuple[str, str], str]  # a file and an id within it, which may be empty -> a chapter's title


def read_epub(path: Path) -> Book:
    try:
        with zipfile.ZipFile(path) as archive:
            return _Package(archive, path).book()
    except DAMAGE as error:
        raise InputError(f"{path.name} is damaged or is not an EPUB. Download it again, or save it as text.") from error


class _Package:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self.archive, self.path, self.bytes_read = archive, path, 0
        name = self._xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
        self.root = self._xml(name)
        self.items = {item.attrib["id"]: item for item in self.root.iterfind(".//{*}manifest/{*}item")}
        self.files = {key: _target(name, item.attrib["href"])[0] for key, item in self.items.items()}

    def book(self) -> Book:
        spine = [each.attrib["idref"] for each in self.root.iterfind(".//{*}itemref") if each.get("linear") != "no"]
        files = [self.files[key] for key in spine if "html" in self.items[key].get("media-type", "html")]
        if self._encrypted() & set(files):
            raise InputError(f"{self.path.name} is locked with DRM, so its text cannot be read. Use a DRM-free copy.")
        reader = _TextReader(self._contents())
        for file in files:
            data = self._read(file)
            reader.read(file, data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
        title, author = (_words(self.root.find(f".//{{*}}{tag}")) for tag in ("title", "creator"))
        return Book(title or self.path.stem, reader.parts(), author)

    def _contents(self) -> Contents:
        """From EPUB 3's navigation document, or EPUB 2's NCX. Without one that can be read, the headings serve."""
        for key, item in sorted(self.items.items(), key=lambda pair: "nav" not in pair[1].get("properties", "")):
            file = self.files[key]
            try:
                if "nav" in item.get("properties", "").split():
                    navs = self._xml(file).findall(".//{*}nav")
                    toc = next((nav for nav in navs if "toc" in nav.attrib.values()), navs[0])
                    links = [(link.attrib["href"], _words(link)) for link in toc.iterfind(".//{*}a[@href]")]
                elif item.get("media-type") == "application/x-dtbncx+xml":
                    links = [
                        (point.findall("{*}content")[0].attrib["src"], _words(point.find("{*}navLabel")))
                        for point in self._xml(file).iterfind(".//{*}navPoint")
                    ]
                else:
                    continue
            except DAMAGE:
                continue
            return {_target(file, href): title for href, title in links}
        return {}

    def _encrypted(self) -> set[str]:
        if "META-INF/encryption.xml" not in self.archive.namelist():
            return set()
        references = self._xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
        return {unquote(reference.get("URI", "")) for reference in references}

    def _xml(self, name: str) -> Element:
        return ElementTree.fromstring(self._read(name))

    def _read(self, name: str) -> bytes:
        self.bytes_read += self.archive.getinfo(name).file_size
        if self.bytes_read > MOST_TEXT_BYTES:
            raise InputError(f"{self.path.name} holds over {wording.size(MOST_TEXT_BYTES)} of text. Divide it.")
        return self.archive.read(name)


class _TextReader(HTMLParser):
    """Keeps only headings and paragraphs, and begins a part at each place that the contents name."""

    def __init__(self, contents: Contents) -> None:
        super().__init__()
        self._contents = dict(contents)
        self._parts: list[tuple[str | None, list[str]]] = [(None, [])]
        self._words: list[str] = []
        self._file, self._block = "", "p"
        self._skipping: list[str] = []  # the unspoken element, and any of the same name within it

    def read(self, file: str, content: str) -> None:
        self._file, self._skipping = file, []
        self._begin_part_at("")
        self.feed(content)
        self.close()
        self.reset()
        self._end_block()

    def parts(self) -> list[Part]:
        return [Part("\n\n".join(blocks), title) for title, blocks in self._parts if blocks or title]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag in BLOCKS:
            self._end_block()
            self._block = tag if tag in HEADINGS else "p"
        if anchor := given.get("id") or given.get("name"):
            self._begin_part_at(anchor)
        types = f"{given.get('epub:type', '')} {given.get('role', '')}".split()
        unspoken = tag in UNSPOKEN_TAGS or UNSPOKEN_TYPES.intersection(types)
        if tag in self._skipping or (unspoken and not self._skipping):
            self._skipping.append(tag)
        if tag in ("br", "td", "th"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._skipping:
            self._skipping.pop()
        elif tag in BLOCKS:
            self._end_block()
            self._block = "p"

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self._words.append(data)

    def _begin_part_at(self, anchor: str) -> None:
        if title := self._contents.pop((self._file, anchor), None):
            self._parts.append((title, []))

    def _end_block(self) -> None:
        if text := " ".join("".join(self._words).split()):
            self._parts[-1][1].append(f"<{self._block}>{escape(text, quote=False)}</{self._block}>")
        self._words = []


def _target(source: str, href: str) -> tuple[str, str]:
    file, _, anchor = href.partition("#")
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(file))), unquote(anchor)


def _words(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
