"""The project's list of names and how to say them, kept as lines of `written = spoken`."""

import csv
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.layouts.text_files import read_text
from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.jobs.liveness import named_lock
from voicekiln.project.project import Project
from voicekiln.text.characters import tidy_text
from voicekiln.text.respelling import entry_key

MOST_ENTRIES = 1000
LONGEST_LINE = 200
_HEADER = re.compile(r"(?i)(?:word|name|written|text)s?\W+(?:pronunciation|spoken|said|say|sound)[\w ]*")
_EXAMPLE = "Siobhan = shiv-awn"


def parse(lines: str) -> dict[str, str]:
    entries: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(lines.splitlines(), 1):
        if len(line) > LONGEST_LINE:
            raise InputError(f"Line {number} of the pronunciations is over {LONGEST_LINE} characters. Shorten it.")
        if not tidy_text(line):
            continue
        left, _, right = line.partition("=" if "=" in line else "\t")  # a tab, if pasted from a spreadsheet
        written, spoken = tidy_text(left), tidy_text(right)
        if not written or not spoken:
            raise InputError(f'Line {number} of the pronunciations needs a word on each side of "=", as in {_EXAMPLE}')
        if entries.setdefault(entry_key(written), (written, spoken))[1] != spoken:
            raise InputError(f'Line {number} gives "{written}" a second pronunciation. Keep one of the two.')
        if len(entries) > MOST_ENTRIES:
            raise InputError(f"A project can have {MOST_ENTRIES:,} pronunciations at most. Remove some.")
    return dict(entries.values())


def as_lines(entries: dict[str, str]) -> str:
    return "\n".join(f"{written} = {spoken}" for written, spoken in entries.items())


def save_pronunciations(project: Project, lines: str) -> dict[str, str]:
    entries = parse(lines)
    project.set_value("pronunciations", entries)
    return entries


def checked_entries(entries: Mapping[str, Any]) -> dict[str, str]:
    for written, spoken in entries.items():
        is_text = isinstance(written, str) and isinstance(spoken, str)
        if not is_text or "=" in written or len(f"{written}={spoken}".splitlines()) > 1:
            raise InputError(f'The pronunciation of "{written}" must be one line of text, with no "=" in the word.')
    return parse(as_lines(dict(entries)))


def add_pronunciations(project: Project, entries: Mapping[str, str | None]) -> dict[str, str]:
    """They replace the project's entries for the same words, and None removes one. Returns the whole list."""
    added = checked_entries({written: spoken for written, spoken in entries.items() if spoken is not None})
    given = {entry_key(tidy_text(str(written)) or "") for written in entries}
    with named_lock("pronunciations", project.folder):
        kept = {word: said for word, said in saved_pronunciations(project).items() if entry_key(word) not in given}
        return save_pronunciations(project, as_lines(kept | added))


def read_pronunciations(path: Path) -> dict[str, str]:
    """Lines as `parse` takes them, a .csv of two columns, or a .json object."""
    try:
        text = read_text(File(path.name, path), None)
        if path.suffix.lower() == ".json":
            if not isinstance(found := json.loads(text.content), dict):
                raise BadFile('it is no object, such as {"Siobhan": "shiv-awn"}')
            return checked_entries(nested if isinstance(nested := found.get("pronunciations"), dict) else found)
        lines = _as_lines(text.lines) if path.suffix.lower() == ".csv" else text.lines
    except (BadFile, json.JSONDecodeError, csv.Error) as error:
        raise InputError(f"{path.name} holds no pronunciations that can be read: {error}.") from error
    return parse("\n".join("" if not at and _HEADER.fullmatch(line) else line for at, line in enumerate(lines)))


def _as_lines(rows: list[str]) -> list[str]:
    """By the delimiter that gives the most pairs. Any other row stays as it is, for `parse` to name."""

    def cells(row: str, delimiter: str) -> list[str]:
        return [cell for cell in next(csv.reader([row], delimiter=delimiter, skipinitialspace=True)) if cell.strip()]

    delimiter = max("\t;,", key=lambda mark: sum(len(cells(row, mark)) == 2 for row in rows))
    return [" = ".join(found) if len(found := cells(row, delimiter)) in (0, 2) else row for row in rows]


def write_pronunciations(project: Project, path: Path) -> None:
    if path.suffix.lower() != ".txt" or path.is_dir():
        raise InputError(f'Cannot write "{path.name}". Give the name of a file that ends with .txt.')
    try:
        with replacing(path) as partial:
            partial.write_text(f"{as_lines(saved_pronunciations(project))}\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another place.") from error


def saved_pronunciations(project: Project) -> dict[str, str]:
    return project.get_value("pronunciations", {})
