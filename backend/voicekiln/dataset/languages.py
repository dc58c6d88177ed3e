"""A project's language: its name, a first guess from the browser, and what the clips themselves show."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from voicekiln.dataset.clip_audio import typical
from voicekiln.dataset.transcripts.whisper import whisper_language
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.text.languages import SPANISH_AMERICA

LANGUAGES = {
    "English": "en", "English (British)": "en_GB", "Afrikaans": "af", "Albanian": "sq", "Arabic": "ar",
    "Armenian": "hy", "Basque": "eu", "Bengali": "bn", "Bulgarian": "bg", "Catalan": "ca", "Chinese": "zh",
    "Czech": "cs", "Danish": "da", "Dutch": "nl", "Dutch (Belgium)": "nl_BE", "Estonian": "et", "Finnish": "fi",
    "French": "fr", "French (Belgium)": "fr_BE", "French (Canada)": "fr_CA", "French (Switzerland)": "fr_CH",
    "Georgian": "ka", "German": "de", "German (Austria)": "de_AT", "German (Switzerland)": "de_CH",
    "Greek": "el", "Gujarati": "gu", "Hebrew": "he", "Hindi": "hi",
    "Hungarian": "hu", "Icelandic": "is", "Indonesian": "id", "Italian": "it", "Japanese": "ja", "Kannada": "kn",
    "Kazakh": "kk", "Korean": "ko", "Kurdish": "ku", "Latvian": "lv", "Lithuanian": "lt", "Luxembourgish": "lb",
    "Malayalam": "ml", "Marathi": "mr", "Nepali": "ne", "Norwegian": "no", "Persian": "fa", "Polish": "pl",
    "Portuguese": "pt", "Portuguese (Portugal)": "pt_PT", "Romanian": "ro", "Russian": "ru", "Serbian": "sr",
    "Sinhala": "si", "Slovak": "sk", "Slovenian": "sl", "Spanish": "es",
    **{f"Spanish ({name})": f"es_{region}" for region, name in SPANISH_AMERICA.items()},
    "Swahili": "sw", "Swedish": "sv", "Tamil": "ta", "Telugu": "te", "Thai": "th",
    "Turkish": "tr", "Ukrainian": "uk", "Urdu": "ur", "Uzbek": "uz", "Vietnamese": "vi", "Welsh": "cy",
}  # fmt: skip
GUESSED = "language_guessed"  # the stored value that lets the first recordings overrule the project's language
_FOUND = "language_found"  # the stored language of most clips, and the ids of those that showed it
_KEPT = "language_kept"  # the stored language that the user kept, and the one that the speech seemed to be in
_NAMES = {code: name for name, code in LANGUAGES.items()}
# Identification confuses these with their neighbours, so they count as the language that Voicekiln has.
_NEIGHBOURS = {"nn": "no", "ms": "id", "hr": "sr", "bs": "sr", "yue": "zh"}
_PASSAGE_BYTES = 100  # a single short sentence is often misjudged
_SURE_FROM = 0.8
_MAJORITY = 0.6

Row = dict[str, Any]


def language_name(code: str) -> str:
    return _NAMES.get(code, code)


def language_code(typed: str) -> str:
    """Of the language whose name this is or begins. Anything else is taken for a code."""
    wanted = typed.strip().casefold()
    begun = (code for name, code in LANGUAGES.items() if len(wanted) > 2 and name.casefold().startswith(wanted))
    return next(begun, typed)


def browser_language(accept_language: str) -> str:
    """The first in a browser's list that Voicekiln has a name for."""
    listed = accept_language.lower().replace("es-419", "es-mx")  # all of Latin America, where Mexico is largest
    for family, region in re.findall(r"(?:^|,)\s*([a-z]{2,3})\b(?:-([a-z]{2})\b)?", listed):
        for code in (f"{family}_{region.upper()}", _family(family)):
            if code in _NAMES:
                return code
    return "en"


def identify_language(project: Project, progress: Progress) -> None:
    """Judge by the texts that came with the clips, and else by what Whisper heard. A guess gives way to the finding."""
    progress.show("Checking the language")
    rows = project.query(
        "SELECT id, c.text, text_by, seconds, sounds_like FROM current_clips c LEFT JOIN sound_words USING (audio) "
        "WHERE state = 'included' ORDER BY position"
    )
    written = typical([row for row in rows if row["text"] and row["text_by"] != "whisper" and not row["sounds_like"]])
    heard = typical([row for row in rows if row["sounds_like"]])
    votes = [*_read(written), *((_family(row["sounds_like"]), row) for row in heard)]
    seconds: Counter[str] = Counter()
    for language, row in votes:
        seconds[language] += row["seconds"]
    if not seconds or seconds.most_common(1)[0][1] < _MAJORITY * seconds.total():
        return project.set_value(_FOUND, None)
    found = seconds.most_common(1)[0][0]
    project.set_value(_FOUND, [found, [row["id"] for language, row in votes if language == found]])
    if project.get_value(GUESSED):
        project.set_value(GUESSED, False)
        if found != _family(project.language) and found in _NAMES:
            project.set_value("language", found)
            progress.note(f"The recordings are in {_NAMES[found]}, so Language is now set to that.", warning=True)


def other_language(project: Project) -> str | None:
    """The one that the clips were found to be in, if it is not the project's and those clips are still in use."""
    found, clip_ids = project.get_value(_FOUND) or (None, [])
    if not found or found == _family(project.language) or project.get_value(_KEPT) == [project.language, found]:
        return None
    sql = "SELECT id FROM current_clips WHERE state = 'included' AND id IN (SELECT value FROM json_each(?))"
    return found if 2 * len(project.query(sql, json.dumps(clip_ids))) > len(clip_ids) else None


def accept_language(project: Project) -> None:
    """The answer that the project's language is right, though the speech seems to be in another."""
    if found := other_language(project):
        project.set_value(_KEPT, [project.language, found])


def _family(code: str) -> str:
    family = whisper_language(code)
    return _NEIGHBOURS.get(family, family)


def _read(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """Each clip with the language of the passage that it is part of, where that is sure."""
    passages: list[list[Row]] = [[]]
    for row in rows:
        passages[-1].append(row)
        if sum(len(each["text"].encode()) for each in passages[-1]) >= _PASSAGE_BYTES:
            passages.append([])
    for passage in passages[:-1]:
        language, chance = _identifier().classify(" ".join(row["text"] for row in passage))
        if chance >= _SURE_FROM:
            yield from ((_family(language), row) for row in passage)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([label for label in identifier.labels if len(label) == 2])  # the rest are mostly dialects
    return identifier
