"""What the columns of a list hold, going by their names or, without a header, by what is in them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from rapidfuzz import fuzz

# In order of preference, without case, spaces or punctuation.
_NAMES = {
    "audio": "filename audiofile audiofilepath audiopath audiofilename wavfilename wavpath wavfile filepath path file "
    "audio wav recording clip clipname datei dateiname fichier archivo clipid fileid id name",
    "text": "normalizedtext normalisedtext textnormalized normalizedtranscription normalisedtranscription "
    "normalizedtranscript normalized normalised text transcription sentence transcript rawtext originaltext "
    "textoriginal utterance prompt script line words caption content satz texte phrase texto frase testo",
    "speaker": "speakername speaker speakerid clientid voice spk spkid reader narrator character sprecher",
    "description": "styledescription styleprompt textdescription description style",
    "split": "split set subset",
    "start": "start starttime startseconds starts offset begin",
    "end": "end endtime endseconds ends stop",
    "duration": "duration durationseconds durations",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}

_NOT_SPEECH = re.compile(
    r"notes?|comments?|remarks?|emotion|mood|category|class|tags?|gender|sex|age|accent|lang(uage)?|locale|date|title"
    r"|url|source|licen[cs]e|status|quality|translation|phone(me)?s?|phonetics?|ipa|pinyin|romaji|hash|md5|checksum"
)

Roles = dict[str, list[int]]  # the columns that can fill each role, best first
_NUMBERS = re.compile(r"[-\d.,: ]+")
_LANGUAGE = re.compile(r"zh|ja|jp|en|ko|yue|de|fr|es|it|pt|ru|nl|pl|[a-z]{2}[-_][a-z]{2}", re.IGNORECASE)

# Pinyin with tone numbers, ARPAbet, IPA, and addresses, paths, checksums and measurements
_NOT_WORDS = re.compile(
    r"(?:[a-zü]+[1-5]\W*+){2,}+|(?=.*[A-Z][012])(?:[A-Z]{1,3}[012]?\b\W*+)++|.*[ˈˌ].*"
    r"|\S*(?:://|[/\\]\S*\.\w)\S*|(?=.*\d)[\da-f-]{16,}|\d+[.,]\d+|\d{4}-\d\d-\d\d[\dT:. ]*"
)

Rows = Sequence[Sequence[str]]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def names_other_data(name: str) -> bool:
    """Whether a column of this name holds something else than the words said."""
    return bool(_NOT_SPEECH.fullmatch(plain_name(name)))


def roles_named(names: Sequence[str]) -> Roles:
    ranked = []
    for column, name in enumerate(map(plain_name, names)):
        if known := _ROLES.get(name) or (name.endswith("filename") and _ROLES["filename"]):
            ranked.append((known[1], column, known[0]))
    roles: Roles = {}
    for _, column, role in sorted(ranked):
        roles.setdefault(role, []).append(column)
    return roles


def values_of(cells: Sequence[str], roles: Roles) -> dict[str, str]:
    """For each role, the first of its columns that is not empty."""
    filled = {
        role: [cells[c] for c in columns if c < len(cells) and cells[c].strip()] for role, columns in roles.items()
    }
    filled["raw"] = filled.get("text", [])[1:]
    return {role: values[0] for role, values in filled.items() if values}


def record_values(record: Mapping[str, Any]) -> dict[str, str]:
    """The same for a JSON object or a Parquet row."""
    cells = [value.get("path") if isinstance(value, dict) else value for value in record.values()]
    return values_of([str(c) if isinstance(c, str | int | float) else "" for c in cells], roles_named(list(record)))


def layout_of(names: Iterable[str]) -> str:
    plain = {"filename" if name.endswith("filename") else name for name in map(plain_name, names)}
    signs = {"clientid": "common-voice", "audiofilepath": "nemo", "audiofile": "coqui", "filename": "audiofolder"}
    return next((layout for name, layout in signs.items() if name in plain), "spreadsheet")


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
