"""What a column holds, going by its name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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
