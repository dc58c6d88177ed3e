"""An EPUB's text in reading order, divided as its table of contents says."""

import posixpath
import re
import unicodedata
import zipfile
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.narration.book import MOST_COVER_BYTES, MOST_TEXT_BYTES, Book, packed_cover
from voicekiln.narration.html import MATTER_TYPES, HtmlReader, Place, place_of

DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, LookupError, ValueError, EOFError, RuntimeError)
_EPUB_TYPE = "{http://www.idpf.org/2007/ops}type"
_OPF_ROLE = "{http://www.idpf.org/2007/opf}role"
_PICTURE = re.compile(r"""<(?:img|(?:svg:)?image)\b[^<>]*?(?:src|href)=["']([^"']+)""")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""")


def read_epub(path: Path) -> Book:
    """A zip, or the folder that it unpacks to."""
    try:
        with ExitStack() as stack:
            return _Package(path, None if path.is_dir() else stack.enter_context(zipfile.ZipFile(path))).book()
    except DAMAGE as error:
        raise InputError(f"{path.name} is damaged or is not an EPUB. Download it again, or save it as text.") from error


class _Package:
    def __init__(self, path: Path, archive: zipfile.ZipFile | None) -> None:
        self.path, self.archive, self.bytes_read = path, archive, 0
        self.stored = {_key(name): stored for name, stored in self._names()}
        self.name = self._xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
        self.root = self._xml(self.name)
        self.items = {item.attrib["id"]: item for item in self.root.iterfind(".//{*}manifest/{*}item")}
        self.files = {key: place_of(self.name, item.attrib["href"])[0] for key, item in self.items.items()}

    def book(self) -> Book:
        spine = [each.attrib["idref"] for each in self.root.iterfind(".//{*}itemref") if each.get("linear") != "no"]
        files = [
            self.files[key]
            for key in spine
            if key in self.items and "html" in self.items[key].get("media-type", "html")
        ]
        files = list(dict.fromkeys(files))  # some spines name a page again for each place in it
        if self._encrypted() & set(files):
            raise InputError(f"{self.path.name} is locked with DRM, so its text cannot be read. Use a DRM-free copy.")
        reader = HtmlReader(self._contents(), self._matter())
        missing = [file for file in files if _key(file) not in self.stored]
        for file in files:
            if file not in missing:
                reader.read(file, _decoded(self._read(file)))
        warnings = [
            f"{self.path.name} lacks its page {posixpath.basename(file)}, so that is not read." for file in missing
        ]
        try:
            cover = self._cover(files)
        except (InputError, *DAMAGE):
            cover = ""
            warnings.append(f"The cover of {self.path.name} cannot be read. Give one as a JPEG or PNG.")
        title = _words(self.root.find(".//{*}title")) or self.path.stem
        return Book(title, reader.parts(), self._authors(), warnings, cover)

    def _authors(self) -> str:
        """A translator or an illustrator may be a creator too."""
        metas = self.root.iterfind(".//{*}meta[@property='role']")
        roles = {meta.get("refines", "").removeprefix("#"): _words(meta) for meta in metas}
        creators = {
            _words(each): each.get(_OPF_ROLE) or each.get("role") or roles.get(each.get("id", "?"), "aut")
            for each in self.root.iterfind(".//{*}creator")
        }
        authors = [name for name, role in creators.items() if role == "aut"] or list(creators)[:1]
        return ", ".join(name for name in authors if name not in ("", "Unknown"))  # Calibre's word for none

    def _cover(self, pages: list[str]) -> str:
        """As EPUB 3 or EPUB 2 names it, or else the picture on a page that is called the cover."""
        named = {meta.get("content") for meta in self.root.iterfind(".//{*}meta[@name='cover']")}
        images = {key: item for key, item in self.items.items() if item.get("media-type", "").startswith("image/")}
        pictures = [
            self.files[key]
            for key, item in images.items()
            if "cover-image" in item.get("properties", "").split() or {key, item.get("href")} & named
        ]
        cover_pages = [file for (file, _), kind in self._matter().items() if kind == MATTER_TYPES["cover"]]
        for page in [*cover_pages, *(page for page in pages[:1] if "cover" in page.lower())]:
            if page in map(self.files.get, images):  # some guides name the picture itself
                pictures.append(page)
            elif _key(page) in self.stored and (found := _PICTURE.search(_decoded(self._read(page)))):
                pictures.append(place_of(page, found[1])[0])
        if not pictures:
            return ""
        if self._size(pictures[0]) > MOST_COVER_BYTES:
            raise ValueError("too large")
        return packed_cover(self._content(pictures[0]), pictures[0])

    def _matter(self) -> dict[Place, str]:
        """What EPUB 2's guide, or EPUB 3's landmarks, name as front or back matter."""
        marks = [
            (self.name, each.get("href", ""), each.get("type", "")) for each in self.root.iterfind(".//{*}reference")
        ]
        for key, item in self.items.items():
            if "nav" in item.get("properties", "").split():
                with suppress(*DAMAGE):
                    links = self._xml(self.files[key]).iterfind(".//{*}a[@href]")
                    marks += [(self.files[key], a.attrib["href"], a.get(_EPUB_TYPE, "")) for a in links]
        return {place_of(file, href): MATTER_TYPES[kind] for file, href, kind in marks if kind in MATTER_TYPES}

    def _contents(self) -> dict[Place, str]:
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
            return {place_of(file, href): title for href, title in links}
        return {}

    def _encrypted(self) -> set[str]:
        if _key("META-INF/encryption.xml") not in self.stored:
            return set()
        references = self._xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
        return {place_of("", reference.get("URI", ""))[0] for reference in references}

    def _xml(self, name: str) -> Element:
        return ElementTree.fromstring(self._read(name))

    def _names(self) -> list[tuple[str, str]]:
        """Each file's name, with the one under which it is stored. Some zips do not say that theirs are UTF-8."""
        if not self.archive:
            inside = (file for file in self.path.rglob("*") if file.resolve().is_relative_to(self.path.resolve()))
            return [(file.relative_to(self.path).as_posix(), str(file)) for file in inside if file.is_file()]
        return [
            (name if entry.flag_bits & 0x800 else name.encode("cp437").decode(errors="replace"), name)
            for entry in self.archive.infolist()
            for name in [entry.filename]
        ]

    def _read(self, name: str) -> bytes:
        self.bytes_read += self._size(name)
        if self.bytes_read > MOST_TEXT_BYTES:
            raise InputError(f"{self.path.name} holds over {wording.size(MOST_TEXT_BYTES)} of text. Divide it.")
        return self._content(name)

    def _size(self, name: str) -> int:
        stored = self.stored[_key(name)]
        return self.archive.getinfo(stored).file_size if self.archive else Path(stored).stat().st_size

    def _content(self, name: str) -> bytes:
        stored = self.stored[_key(name)]
        return self.archive.read(stored) if self.archive else Path(stored).read_bytes()


def _key(name: str) -> str:
    """Books that were made on a Mac or on Windows name their files loosely."""
    return unicodedata.normalize("NFC", name).casefold()


def _decoded(data: bytes) -> str:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return data.decode("utf-16")
    declared = _DECLARED_ENCODING.match(data)
    return data.decode(declared[1].decode() if declared else "utf-8-sig")


def _words(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
