"""A .txt, .md or .epub file as a book."""

import re
from pathlib import Path

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.layouts.text_files import read_text
from voicekiln.errors import InputError
from voicekiln.narration.book import Book, Part
from voicekiln.narration.epub import read_epub

SUFFIXES = (".txt", ".md", ".markdown", ".epub")
_CHAPTER_WORDS = "chapter|kapitel|chapitre|cap[ií]tulo|capitolo|hoofdstuk|rozdział|глава"
# "Chapter 3", "CHAPTER XII. The Storm" or "Chapter Twenty-One: Home", with an empty line on each side.
_CHAPTER_LINE = re.compile(
    rf"(?i)(\A\s*|\n\n)((?:{_CHAPTER_WORDS}) (?:(?:\d+|[ivxlc]+)\b.{{0,80}}|[\w-]+(?:\.|[.:] .{{1,80}})?))(?=\n\n)"
)


def read_book(path: Path) -> Book:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path.name} cannot be narrated. Save it as .txt, .md or .epub.")
    book = read_epub(path) if path.suffix.lower() == ".epub" else Book(path.stem, [Part(_text(path))])
    if not any(character.isalnum() for part in book.parts for character in part.text):
        raise InputError(f"{path.name} has no words to speak. Choose another file.")
    return book


def _text(path: Path) -> str:
    try:
        text = "\n".join(read_text(File(path.name, path), None).lines)
    except BadFile as error:
        raise InputError(f"{path.name} cannot be narrated, since {error}.") from error
    return _as_markdown(text) if path.suffix.lower() == ".txt" else text


def _as_markdown(text: str) -> str:
    """In plain text, an indent begins a paragraph, and chapters are only named."""
    text = re.sub(r"(?m)^(\S.*\n)(?=[ \t]+\S)", r"\1\n", text)
    text = "\n".join(line.strip() for line in text.split("\n"))
    return text if re.search(r"(?m)^# ", text) else _CHAPTER_LINE.sub(r"\1# \2", text)
