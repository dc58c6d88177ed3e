"""A Word document as a book, with its headings."""

import zipfile
from pathlib import Path

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.narration.book import MOST_TEXT_BYTES, Book
from voicekiln.narration.html import HtmlReader

# The title is the one top-level heading, as in Markdown.
_STYLES = [
    "p[style-name='Title'] => h1:fresh",
    *(f"p[style-name='Heading {level}'] => h{level + 1}:fresh" for level in range(1, 6)),
    *(f"p.Heading{level} => h{level + 1}:fresh" for level in range(1, 6)),
    "p[style-name^='toc'] => nav > p:fresh",
]


def read_word(path: Path) -> Book:
    import mammoth

    try:
        with path.open("rb") as file:
            texts = (entry for entry in zipfile.ZipFile(file).infolist() if entry.filename.endswith((".xml", ".rels")))
            if sum(entry.file_size for entry in texts) > MOST_TEXT_BYTES:
                raise InputError(f"{path.name} holds over {wording.size(MOST_TEXT_BYTES)} of text. Divide it.")
            page = mammoth.convert_to_html(file, style_map="\n".join(_STYLES), convert_image=lambda image: []).value
    except (InputError, PermissionError):
        raise
    except Exception as error:  # the library lets through whatever its zip and XML parsers raise
        raise InputError(f"{path.name} is damaged, or locked with a password. Save it again, or as .txt.") from error
    reader = HtmlReader({}, {})
    reader.read(path.name, page)
    return Book(path.stem, reader.parts())
