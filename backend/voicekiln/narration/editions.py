"""Whether a file is a new version of a book that the project holds, or another book of the same name."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.narration.book import Book
from voicekiln.narration.records import Narration, list_narrations
from voicekiln.project.project import Project

# Of the earlier text. In doubt it is another book, which costs only the corrections, since the two share their takes.
KEPT_BY_A_VERSION = 0.7
KEPT_IN_THE_SAME_FILE = 0.25

_LICENCE = re.compile(r"(?is)\*\*\* ?END OF TH(?:E|IS) PROJECT GUTENBERG.*")  # longer than some of its books


def narration_for(project: Project, file_name: str, origin: str | None, book: Book) -> Narration:
    """`origin` stands for the file's path, which an upload lacks."""
    narrations, sentences, versions = list_narrations(project), _sentences(book), []
    for narration in narrations:
        if (state := narration.state()).get("file") == file_name:
            same_file = origin is not None and origin == state.get("origin")
            with suppress(InputError):  # without its text, nothing shows that it is this book
                earlier = _sentences(narration.book(state["version"]))
                kept = sum(map(len, earlier & sentences)) / max(1, sum(map(len, earlier)))
                if kept >= (KEPT_IN_THE_SAME_FILE if same_file else KEPT_BY_A_VERSION):
                    versions.append((kept, len(earlier & sentences), same_file, narration))
    if versions:
        return max(versions, key=lambda version: version[:3])[3]
    taken, path = {narration.name for narration in narrations}, Path(file_name)
    names = (f"{path.stem} ({number}){path.suffix}" if number > 1 else file_name for number in count(1))
    return Narration(project, next(name for name in names if name not in taken))


def _sentences(book: Book) -> set[str]:
    text = _LICENCE.sub("", "\n\n".join(part.text for part in book.parts))
    return {" ".join(re.findall(r"\w+", piece)) for piece in re.split(r"[.!?。।]|\n\n", text)} - {""}
