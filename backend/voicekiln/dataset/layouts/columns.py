"""What the columns of a list without a header hold, going by what is in them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from rapidfuzz import fuzz

from voicekiln.dataset.layouts.headers import Roles

_NUMBERS = re.compile(r"[-\d.,: ]+")
_LANGUAGE = re.compile(r"zh|ja|jp|en|ko|yue|de|fr|es|it|pt|ru|nl|pl|[a-z]{2}[-_][a-z]{2}", re.IGNORECASE)

# Pinyin with tone numbers, ARPAbet, IPA, and addresses, paths, checksums and measurements
_NOT_WORDS = re.compile(
    r"(?:[a-zü]+[1-5]\W*+){2,}+|(?=.*[A-Z][012])(?:[A-Z]{1,3}[012]?\b\W*+)++|.*[ˈˌ].*"
    r"|\S*(?:://|[/\\]\S*\.\w)\S*|(?=.*\d)[\da-f-]{16,}|\d+[.,]\d+|\d{4}-\d\d-\d\d[\dT:. ]*"
)

Rows = Sequence[Sequence[str]]


def guess_roles(rows: Rows, audio: int, width: int, ignored: Collection[int] = ()) -> tuple[Roles, str]:
    """The roles, and the layout that they suggest."""
    others = {column: _filled(rows, column) for column in range(width) if column != audio and column not in ignored}
    others = {column: cells for column, cells in others.items() if cells}
    languages = [column for column, cells in others.items() if _most(cells, _LANGUAGE.fullmatch)]
    numbers = [column for column, cells in others.items() if _most(cells, _NUMBERS.fullmatch)]
    possible = [column for column, cells in others.items() if not _most(cells, _NOT_WORDS.fullmatch)]
    texts = could_be_text(rows, possible)
    wordy = [column for column in texts if column not in languages + numbers] or texts[-1:]
    if not wordy:
        return {"audio": [audio]}, "ljspeech"
    main = max(wordy, key=lambda column: _likeness_to_text(others[column]))
    texts = [column for column in wordy if column == main or _is_normalized_copy(rows, column, main)]
    roles = {"audio": [audio], "text": texts[::-1]}  # LJSpeech's normalised text comes last
    labels = [
        column
        for column in others
        if column not in texts + languages and column in possible and _is_label(others[column])
    ]
    labels = [c for c in labels if c not in numbers or (audio < c < main and _most(others[c], str.isdigit))]
    if labels:
        roles["speaker"] = labels[:1]
    if languages and labels:
        return roles, "gpt-sovits"
    if labels:
        return roles, "piper" if labels[0] < main else "coqui"
    return roles, "piper" if any(_most(others[column], lambda cell: " " in cell) for column in numbers) else "ljspeech"


def could_be_text(rows: Rows, columns: Sequence[int]) -> list[int]:
    """Without those that are the same in every row, unless all that there is are takes of one sentence."""
    filled = {column: _filled(rows, column) for column in columns}
    varied = [column for column, cells in filled.items() if len(cells) < 2 or len(set(cells)) > 1]
    twins = Counter(tuple(cells) for cells in filled.values())  # as LJSpeech's raw and normalised texts
    return varied or [column for column, cells in filled.items() if not _is_label(cells) or twins[tuple(cells)] > 1]


def is_text_in_doubt(rows: Rows, roles: Roles, width: int) -> bool:
    """Whether the column taken for the text repeats like a label, or another column could be the text."""
    taken = {column for columns in roles.values() for column in columns}
    text = _filled(rows, roles["text"][0])
    spare = [cells for column in range(width) if column not in taken and (cells := _filled(rows, column))]
    rivals = [cells for cells in spare if not _is_label(cells) and not _most(cells, _NUMBERS.fullmatch)]
    return bool(rivals) or (_is_label(text) and ("speaker" in roles or len(set(text)) <= len(text) / 2))


def are_alike(a: str, b: str) -> bool:
    """As a sentence is to the same with its numbers and abbreviations spelt out."""
    return fuzz.ratio(a.casefold(), b.casefold()) >= 60


def _filled(rows: Rows, column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column]]


def _most(cells: Sequence[str], holds: Callable[[str], object]) -> bool:
    return sum(bool(holds(cell)) for cell in cells) > len(cells) * 0.7


def _likeness_to_text(cells: Sequence[str]) -> tuple[bool, int, int]:
    """Sentences come first. Among columns of a word or two, names repeat more than what is said."""
    is_label = _is_label(cells)
    return not is_label, len(set(cells)) if is_label else 0, sum(map(len, cells))


def _is_label(cells: Sequence[str]) -> bool:
    """Names are short and no sentences; those of several words show themselves by repeating."""
    most_words = 4 if len(set(cells)) <= len(cells) / 2 else 2
    return _most(cells, lambda cell: len(cell.split()) <= most_words and not re.search(r"[.!?,。！？，…\"]$", cell))


def _is_normalized_copy(rows: Rows, column: int, main: int) -> bool:
    pairs = [(row[column], row[main]) for row in rows if max(column, main) < len(row) and row[column] and row[main]]
    alike = sum(are_alike(a, b) or bool(re.search(r"\d", a + b) and " " in a and " " in b) for a, b in pairs)
    return alike * 2 >= len(pairs)
