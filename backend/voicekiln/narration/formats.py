"""A file of any format that can be narrated, as a book. EPUB and plain text have modules of their own."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from voicekiln import wording
from voicekiln.dataset.layouts import subtitles
from voicekiln.dataset.layouts.entries import BadRow, parse_seconds
from voicekiln.errors import InputError
from voicekiln.narration.book import MOST_TEXT_BYTES, Book, Part
from voicekiln.narration.epub import read_epub
from voicekiln.narration.html import HtmlReader
from voicekiln.narration.plain_text import read_lines, read_plain_text

FORMATS = ".txt, .md, .docx, .epub, .srt or .vtt"
LATEST_CUE_S = 24 * 3600

# The title is the one top-level heading, as in Markdown.
_WORD_STYLES = [
    "p[style-name='Title'] => h1:fresh",
    *(f"p[style-name='Heading {level}'] => h{level + 1}:fresh" for level in range(1, 6)),
    *(f"p.Heading{level} => h{level + 1}:fresh" for level in range(1, 6)),
    "p[style-name^='toc'] => nav > p:fresh",
]
# WebVTT's voices, classes and times within a cue, and SRT's positions. The rest is HTML.
_CUE_MARKUP = re.compile(r"</?(?:[vc]|lang)(?:[. ][^<>]{0,200})?>|<\d[\d:.]{4,12}>|\{\\[^{}]{0,200}\}")


def read_word(path: Path) -> Book:
    import mammoth

    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            texts = (entry for entry in archive.infolist() if entry.filename.endswith((".xml", ".rels")))
            if sum(entry.file_size for entry in texts) > MOST_TEXT_BYTES:
                raise InputError(f"{path.name} holds over {wording.size(MOST_TEXT_BYTES)} of text. Divide it.")
            has_properties = "docProps/core.xml" in archive.namelist()
            properties = ElementTree.fromstring(archive.read("docProps/core.xml") if has_properties else "<none/>")
            page = mammoth.convert_to_html(
                file, style_map="\n".join(_WORD_STYLES), convert_image=lambda image: [], ignore_empty_paragraphs=False
            ).value
    except (InputError, PermissionError):
        raise
    except Exception as error:  # the library lets through whatever its zip and XML parsers raise
        raise InputError(f"{path.name} is damaged, or locked with a password. Save it again, or as .txt.") from error
    reader = HtmlReader({}, {})
    reader.read(path.name, page)
    title, author = ((properties.findtext(f"{{*}}{name}") or "").strip() for name in ("title", "creator"))
    # Word fills in the author by itself, so it counts only where someone has given a title.
    return Book(title, reader.parts(), author) if title else Book(path.stem, reader.parts())


def read_subtitles(path: Path) -> Book:
    parts = []
    for number, times, lines in subtitles.cues(read_lines(path)):
        try:
            start_s, end_s = parse_seconds(times[1]), parse_seconds(times[2])
            if not start_s <= end_s <= LATEST_CUE_S:
                raise BadRow("it ends before it starts, or after 24 hours: correct its times")
        except BadRow as error:
            raise InputError(f"The subtitle at line {number} of {path.name} cannot be read, since {error}.") from error
        words = " ".join(re.sub(r"^\s*(?:[-–—](?!\d)|>>)", "", _CUE_MARKUP.sub("", line)) for line in lines)
        parts.append(Part(words, span_s=[start_s, end_s]))
    if not parts:
        raise InputError(f"{path.name} holds no times such as 00:00:01,000 --> 00:00:03,500. Save plain text as .txt.")
    return Book(path.stem, sorted(parts, key=lambda part: part.span_s[0]))


_READERS = {".txt": read_plain_text, ".md": read_plain_text, ".markdown": read_plain_text}
_READERS |= {".docx": read_word, ".epub": read_epub, ".srt": read_subtitles, ".vtt": read_subtitles}
SUFFIXES = tuple(_READERS)


def read_book(path: Path) -> Book:
    suffix = path.suffix.lower()
    if path.is_dir() and suffix != ".epub":  # Apple Books keeps them unzipped
        raise InputError(f"{path} is a folder. Name a {FORMATS} file.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if suffix not in SUFFIXES:
        raise InputError(f"{path.name} cannot be narrated. Save it as {FORMATS}.")
    book = _READERS[suffix](path)
    if not any(character.isalnum() for part in book.parts for character in part.text):
        raise InputError(f"{path.name} has no words to speak. Choose another file.")
    return book
