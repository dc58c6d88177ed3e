"""A .txt, .md, .docx or .epub file as a book."""

from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.narration.book import Book
from voicekiln.narration.epub import read_epub
from voicekiln.narration.plain_text import read_plain_text
from voicekiln.narration.word import read_word

_READERS = {".txt": read_plain_text, ".md": read_plain_text, ".markdown": read_plain_text}
_READERS |= {".docx": read_word, ".epub": read_epub}
SUFFIXES = tuple(_READERS)
FORMATS = ".txt, .md, .docx or .epub"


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
